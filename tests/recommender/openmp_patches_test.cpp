#include "tests/recommender/hint_query.h"

using namespace kappa;
using namespace kappa::recommender;

namespace {

/// What makes a loop's iterations differ.
const std::string imbalanced_work = "for (int k = 0; k < i; k++) {} ";

std::string patch_schedule(const std::string& clauses, const std::string& body,
                           const std::string& declarations = "") {
  return patch_main_body("change-schedule",
                         "\n  double t = 0; int j;\n#pragma omp parallel for" + clauses +
                             "\n  for (int i = 0; i < n; i++) { " + imbalanced_work + body + " }\n",
                         "omp parallel for", declarations);
}

std::string make_region(const std::string& body, const std::string& clauses = "") {
  return "\n  double total = 0;\n#pragma omp parallel" + clauses + "\n  {\n" + body + "  }\n";
}

const std::string first_loop =
    "#pragma omp for schedule(static)\n    for (int i = 0; i < N; i++) edge[i] = sum(other);\n";

}  // namespace

TEST_CASE("change-schedule sets a chunk that follows the loop's length") {
  CHECK(patch_schedule(" schedule(static) // rows", "edge[i] = i;") == R"(
  double t = 0; int j;
#pragma omp parallel for schedule(dynamic, 1 + n / 128) // rows
  for (int i = 0; i < n; i++) { for (int k = 0; k < i; k++) {} edge[i] = i; }
)");
  CHECK(patch_schedule("", "edge[i] = i;").contains("for schedule(dynamic, 1 + n / 128)\n"));
  CHECK_PATCHED(
      patch_schedule(" private(t, j)", "t = 0; for (j = 0; j < i; j++) t += j; edge[i] = t;"));
  CHECK_PATCHED(patch_schedule(" reduction(+:t)", "double row[N]; fill(row); t += sum(row);"));
}

TEST_CASE("change-schedule skips a loop that is too short for a dynamic schedule") {
  const source_mapper::Files files = make_program(
      "\n#pragma omp parallel for\nfor (int i = 0; i < n; i++) while (edge[i] < i) edge[i]++;\n");
  const auto query_with_wait = [&](model::Ticks nanoseconds) {
    return query_hints(files, {{"change-schedule", "main.c", 17, {}, nanoseconds}}).at(0);
  };
  CHECK(query_with_wait(200'000).hints.at(0).patch.find("1 + n / 20)") != std::string::npos);
  CHECK_FALSE(query_with_wait(30'000).has_patch());
}

TEST_CASE("change-schedule skips a loop whose iterations all do the same") {
  const auto get_hint = [](const std::string& body) {
    return query_hints("change-schedule",
                       make_program("\n#pragma omp parallel for\nfor (int i = 0; i < N; i++) " +
                                    body + "\n"),
                       "omp parallel")
        .hints.at(0);
  };
  CHECK(get_hint("{ edge[i] = sum(other); for (int k = 0; k < n; k++) inner[i] += k; }")
            .text.starts_with("Every iteration"));
  CHECK(get_hint("if (n > 1) edge[i] = sum(other);").text.starts_with("Every iteration"));
  CHECK_FALSE(get_hint("if (i % 7 == 0) edge[i] = sum(other);").patch.empty());
  CHECK_FALSE(get_hint("if (inner[i] > 0) edge[i] = sum(other);").patch.empty());
  CHECK_FALSE(
      get_hint("{ int hard = inner[i] > 0; if (hard) edge[i] = sum(other); }").patch.empty());
  CHECK_FALSE(get_hint("switch (i % 7) { case 0: edge[i] = sum(other); }").patch.empty());
}

TEST_CASE("change-schedule refuses what relies on the thread") {
  CHECK_REFUSED(patch_schedule("", "edge[i] = omp_get_thread_num();"), "asks which thread");
  CHECK_REFUSED(patch_schedule(" firstprivate(t)", "t += 1; edge[i] = t;"), "carry a value");
  CHECK_REFUSED(patch_schedule(" private(t)", "if (i % 8 == 0) t = i; edge[i] = t;"),
                "carry a value");
  CHECK_REFUSED(patch_schedule("", "edge[i] = next();",
                               "static int seed;\n#pragma omp threadprivate(seed)\nstatic int "
                               "next(void) { return seed++; }"),
                "threadprivate");
  CHECK_REFUSED(
      patch_main_body(
          "change-schedule",
          make_region("int id = omp_get_thread_num();\n#pragma omp for\nfor (int i = 0; i < "
                      "N; i++) for (int k = 0; k < i; k++) edge[i] = id;\n"),
          "omp for"),
      "`id`");
  CHECK_REFUSED(
      patch_main_body(
          "change-schedule",
          make_region("int last = 0;\n#pragma omp for\nfor (int i = 0; i < N; i++) for (int "
                      "k = 0; k < i; k++) last = i;\nedge[last] = 1;\n"),
          "omp for"),
      "read after the loop");
}

TEST_CASE("change-schedule refuses where a nowait relies on the static schedule") {
  const std::string loops = make_region(
      "#pragma omp for nowait\nfor (int i = 0; i < N; i++) for (int k = 0; k < i; k++) other[i] = "
      "i;\n#pragma omp for schedule(static)\nfor (int i = 0; i < N; i++) for (int k = 0; k < i; "
      "k++) edge[i] = other[i];\n");
  CHECK_REFUSED(patch_main_body("change-schedule", loops, "omp for schedule"), "`nowait`");
  CHECK_REFUSED(patch_main_body("change-schedule", loops, "omp for nowait"), "`nowait`");
  CHECK_PATCHED(patch_main_body(
      "change-schedule",
      make_region("#pragma omp for nowait\nfor (int i = 0; i < N; i++) for (int k = 0; "
                  "k < i; k++) inner[i] = i;\n" +
                  first_loop),
      "omp for nowait"));
}

TEST_CASE("change-schedule allows a thread's own sum, if it only goes into the total") {
  const auto patch_with_next_statement = [](const std::string& merge) {
    return patch_main_body(
        "change-schedule",
        make_region("double own = 0;\n#pragma omp for\nfor (int i = 0; i < N; i++) for (int k "
                    "= 0; k < i; k++) own += edge[i];\n#pragma omp critical\n" +
                    merge + "\n"),
        "omp for");
  };
  CHECK_PATCHED(patch_with_next_statement("{ total += own; }"));
  CHECK_REFUSED(patch_with_next_statement("total += own * own;"), "`own`");
}

TEST_CASE("add-nowait needs the two sides of the barrier to share nothing") {
  const auto patch_with_next_statement = [](const std::string& statement) {
    return patch_main_body(
        "add-nowait",
        make_region(first_loop + "#pragma omp for\n    for (int i = 0; i < N; i++) " + statement +
                    "\n"),
        "omp for schedule");
  };
  CHECK(patch_with_next_statement("inner[i] = other[i];")
            .contains("#pragma omp for schedule(static) nowait\n"));
  CHECK_REFUSED(patch_with_next_statement("inner[i] = edge[i];"),
                "may read what");  // right only under equal static schedules
  CHECK_REFUSED(patch_with_next_statement("other[i] = 0;"), "may write what");
  CHECK_REFUSED(
      patch_main_body(
          "add-nowait",
          make_region(
              "#pragma omp for reduction(+:total)\nfor (int i = 0; i < N; i++) total += i;\n"
              "#pragma omp for\nfor (int i = 0; i < N; i++) inner[i] = total;\n"),
          "omp for reduction"),
      "may read what");
}

TEST_CASE("add-nowait looks at the enclosing loop's next iteration, and back to the last barrier") {
  const auto patch_step_loop = [](const std::string& statement) {
    return patch_main_body(
        "add-nowait",
        make_region("for (int step = 0; step < n; step++) {\n#pragma omp for\nfor (int i = 0; "
                    "i < N; i++) " +
                    statement + "\n" + first_loop + "}\n"),
        "omp for schedule");
  };
  CHECK_PATCHED(patch_step_loop("inner[i] = step;"));
  CHECK_REFUSED(patch_step_loop("inner[i] = edge[N - 1 - i];"), "may read what");
  CHECK_REFUSED(patch_main_body(
                    "add-nowait",
                    make_region("#pragma omp master\ntotal = 1;\n" + first_loop +
                                "#pragma omp for\nfor (int i = 0; i < N; i++) inner[i] = total;\n"),
                    "omp for schedule"),
                "may read what");
}

TEST_CASE("a critical sum becomes a reduction, unless the region also reads it") {
  const std::string update =
      "#pragma omp critical (sums)\n    {\n      total += sum(edge);  // all\n    }\n";
  CHECK(patch_main_body(
            "critical-to-atomic", make_region("#pragma omp critical\n    total += sum(edge);\n"),
            "omp critical") == make_region("    total += sum(edge);\n", " reduction(+:total)"));
  const std::string reader = "#pragma omp barrier\n    double seen = total;\n";
  CHECK(patch_main_body("critical-to-atomic", make_region(update + reader), "omp critical") ==
        make_region("#pragma omp atomic\n    total += sum(edge);  // all\n" + reader));
  CHECK(patch_main_body(
            "critical-to-atomic",
            make_region("double v = sum(edge);\n#pragma omp critical\nif (v > total) total = v;\n"),
            "omp critical")
            .contains("reduction(max:total)"));
}

TEST_CASE("critical-to-atomic changes every protected access, or none") {
  const std::string count = "#pragma omp critical\n    edge[n] += 1;\n";
  CHECK(patch_main_body("critical-to-atomic",
                        make_region(count + "#pragma omp critical\n    edge[0]--;\n"),
                        "omp critical") ==
        make_region("#pragma omp atomic\n    edge[n] += 1;\n#pragma omp atomic\n    edge[0]--;\n"));
  CHECK_REFUSED(
      patch_main_body("critical-to-atomic",
                      make_region(count + "#pragma omp critical\n    inner[0] = edge[0];\n"),
                      "omp critical"),
      "more than update");
  CHECK_REFUSED(
      patch_main_body("critical-to-atomic",
                      make_region("#pragma omp critical\n{ edge[n] = 1; n++; }\n"), "omp critical"),
      "more than update");
  CHECK_REFUSED(
      patch_main_body("critical-to-atomic",
                      make_region("#pragma omp critical\ntotal += total * 2;\n"), "omp critical"),
      "lock protects");
  CHECK_REFUSED(
      patch_main_body("critical-to-atomic", make_region("#pragma omp critical\ntotal += next();\n"),
                      "omp critical", "static int k; static int next(void) { return k++; }"),
      "lock protects");
}

TEST_CASE("change-schedule needs iterations that are shown to be independent") {
  const std::string declarations =
      "static double m[N][N]; struct P { double x, f; } p[N]; static int map[N];\n"
      "static void push(struct P *to, double by) { to->f += by; }";
  for (const char* body :
       {"edge[2 * i] = edge[2 * i + 1];", "for (int k = i; k < N; k++) m[k][i] = m[i][k] = 1;",
        "for (int k = 0; k < n; k++) edge[i * n + k] = 0;", "m[i][map[i]] = 1;",
        "for (int k = 0; k < N; k++) push(&p[i], p[k].x);",
        "double *own = malloc(8 * N); fill(own); edge[i] = sum(own); free(own);",
        "\n#pragma omp atomic\nmap[i % 7] += i;\n"}) {
    CAPTURE(body);
    CHECK_PATCHED(patch_schedule("", body, declarations));
  }
  for (const char* body : {"edge[i] = edge[i + 1];", "edge[i / 8] += i;", "edge[map[i]] = i;",
                           "t = i;", "for (int k = 0; k < N; k++) m[k][i] = m[i][k];",
                           "for (int k = 0; k <= n; k++) edge[i * n + k] = 0;",
                           "for (int k = 0; k < N; k++) push(&p[i], p[k].f);",
                           "\n#pragma omp critical\nmap[i / 8] = 3 * map[i / 8] + i;\n"}) {
    CAPTURE(body);
    CHECK_REFUSED(patch_schedule("", body, declarations), "another iteration");
  }
}

TEST_CASE("change-schedule tells the rows and columns of a variable-length parameter apart") {
  const auto has_patch = [](const std::string& start) {
    const std::string declarations =
        "static void mirror(int m, double a[m + 1][m + 1]) {\n#pragma omp parallel for\n"
        "for (int i = 0; i < m; i++) for (int k = " +
        start + "; k < m; k++) a[k][i] = a[i][k];\n}";
    return query_hints("change-schedule",
                       make_program("\nmirror(n, (void *)edge);\n", declarations), "omp parallel")
        .has_patch();
  };
  CHECK(has_patch("i"));
  CHECK_FALSE(has_patch("i / 2"));
}

TEST_CASE("change-schedule allows a reduction variable only to be updated") {
  CHECK_PATCHED(patch_schedule(" reduction(+:t)", "t = t + edge[i] - inner[i];"));
  CHECK_PATCHED(patch_schedule(" reduction(max:t)", "t = edge[i] > t ? edge[i] : t;"));
  CHECK_REFUSED(patch_schedule(" reduction(max:t)", "t = t > edge[i] ? t : edge[i];"), "operator");
  CHECK_PATCHED(
      patch_schedule(" reduction(min:t)", "t = fmin(t, edge[i]);", "#include <math.h>\n"));
  for (const char* body :
       {"t += 1; edge[i] = t;", "t = 2 * t + i;", "t += t;", "t *= 2;", "if (t < 9) t++;"}) {
    CAPTURE(body);
    CHECK_REFUSED(patch_schedule(" reduction(+:t)", body), "reduction's operator");
  }
}

TEST_CASE(
    "change-schedule sees implicit clauses, library state and clauses that it does not model") {
  CHECK_REFUSED(patch_schedule(" default(firstprivate) shared(edge)", "t += 1; edge[i] = t;"),
                "carry a value");
  CHECK_REFUSED(patch_schedule(" firstprivate(j)", "edge[i] = rand_r((unsigned *)&j);"),
                "carry a value");
  CHECK_REFUSED(patch_schedule("", "edge[i] = rand();"), "order of its calls");
  CHECK_REFUSED(patch_schedule("", "if (i < 3) puts(\"early\");"), "input or output");
  CHECK_REFUSED(patch_schedule(" linear(j)", "edge[i] = j++;"), "`linear(j)`");
  CHECK_REFUSED(patch_schedule(" lastprivate(t)", "if (i % 2) continue; t = i;"),
                "every iteration");
}

TEST_CASE("change-schedule sees what a thread has prepared for its own iterations") {
  const auto schedule_after = [](const std::string& preparation) {
    return patch_main_body(
        "change-schedule",
        make_region(preparation + "#pragma omp for\nfor (int i = 0; i < N; i++) for (int k = "
                                  "0; k < i; k++) edge[i] += inner[i];\n"),
        "omp for");
  };
  const std::string own_block =
      "for (int i = 0; i < N / 2; i++) inner[omp_get_thread_num() * N / 2 + i] = i;\n";
  CHECK_PATCHED(schedule_after(own_block + "#pragma omp barrier\n"));
  CHECK_REFUSED(schedule_after(own_block), "no barrier between them");
}

TEST_CASE("tasks and cancellation keep a region's barriers and critical sections") {
  const std::string second_loop = "#pragma omp for\nfor (int i = 0; i < N; i++) inner[i] = i;\n";
  CHECK_REFUSED(
      patch_main_body("add-nowait",
                      make_region("#pragma omp task\nfill(other);\n" + first_loop + second_loop),
                      "omp for schedule"),
      "tasks");
  CHECK_REFUSED(
      patch_main_body("add-nowait",
                      make_region(first_loop + second_loop + "#pragma omp cancel parallel\n"),
                      "omp for schedule"),
      "cancel");
  CHECK(patch_main_body(
            "critical-to-atomic",
            make_region("#pragma omp critical\ntotal += 1;\n#pragma omp cancel parallel\n"),
            "omp critical")
            .contains("#pragma omp atomic\ntotal += 1;"));
}

TEST_CASE("a critical section that is the arm of an if keeps its braces") {
  CHECK(patch_main_body(
            "critical-to-atomic",
            make_region("if (n)\n#pragma omp critical\n{ if (edge[0] > total) total = edge[0]; "
                        "}\nelse fill(inner);\n"),
            "omp critical")
            .contains("if (n)\n{ if (edge[0] > total) total = edge[0]; }\nelse"));
}

TEST_CASE("change-schedule keeps the order of terms that guard a later operand") {
  CHECK_PATCHED(patch_schedule(" reduction(&&:argc)", "argc = argc && edge[i] > 0;"));
  CHECK_REFUSED(patch_schedule(" reduction(&&:argc)", "argc = argc && n / (int)edge[i];"),
                "operator");
  CHECK_REFUSED(patch_schedule(" reduction(&&:argc)", "argc = argc && edge[(int)inner[i]];"),
                "operator");
}

TEST_CASE("change-schedule treats only an array section's own base as private") {
  CHECK_PATCHED(patch_schedule(" reduction(+:edge[0:4])", "edge[i % 4] += i;"));
  CHECK_REFUSED(
      patch_schedule(" reduction(+:edge[0:4])", "double *tail = edge + 4; tail[i / 8] += i;"),
      "operator");
}

TEST_CASE("change-schedule lets updates commute only under one lock") {
  const auto update_under = [](const std::string& lock) {
    return patch_schedule(
        "", "\n#pragma omp critical(a)\nargc += 1;\n#pragma omp " + lock + "\nargc += 2;\n");
  };
  CHECK_PATCHED(update_under("critical(a)"));
  CHECK_REFUSED(update_under("critical(b)"), "another iteration");
  CHECK_REFUSED(update_under("atomic"), "another iteration");
}

TEST_CASE("a range-for's element is uniform only if all threads select the same container") {
  const auto patch_inner_loop = [](const std::string& container) {
    return patch_main_body(
        "change-schedule",
        "\n  Mesh meshes[2], *mesh = meshes;" +
            make_region("    for (const double &weight : " + container +
                        ") {\n#pragma omp for\n      for (int i = 0; i < N; i++) { " +
                        imbalanced_work + "edge[i] += weight; }\n    }\n"),
        "omp for",
        "#include <omp.h>\n#include <vector>\nstruct Mesh { std::vector<double> weights; };\n",
        "main.cpp");
  };
  CHECK_PATCHED(patch_inner_loop("mesh->weights"));
  CHECK_REFUSED(patch_inner_loop("mesh[omp_get_thread_num() % 2].weights"), "thread");
}
