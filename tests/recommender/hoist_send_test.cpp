#include "tests/recommender/hint_query.h"

using namespace kappa;
using namespace kappa::recommender;

namespace {

const std::string send_edge = "  MPI_Send(edge, N, MPI_DOUBLE, 1, 3, WORLD);\n";

/// Hoists the send of `edge` that follows `work`.
std::string hoist_edge_send(const std::string& work, const std::string& declarations = "",
                            const std::string& file = "main.c") {
  return patch_main_body("hoist-send", "\n" + work + "\n" + send_edge, "MPI_Send(edge",
                         declarations, file);
}

}  // namespace

TEST_CASE("a send starts where its data is final, above the next statement's comment") {
  CHECK(hoist_edge_send("  fill(edge);\n\n  // The long part.\n  smooth(inner);") == R"(
  fill(edge);

  MPI_Request edge_request;
  MPI_Isend(edge, N, MPI_DOUBLE, 1, 3, WORLD, &edge_request);
  // The long part.
  smooth(inner);
  MPI_Wait(&edge_request, MPI_STATUS_IGNORE);
)");
}

TEST_CASE("the hint names the buffer, the work and the lines") {
  const Hint hint =
      query_hints("hoist-send", make_program("\n  fill(edge);\n  smooth(inner);\n" + send_edge),
                  "MPI_Send")
          .hints.at(0);
  CHECK(hint.text.starts_with("Start the send of `edge` before smooth() at line 18"));
  CHECK(hint.remarks.at(0).text ==
        "`edge` is complete after line 17, and smooth() at line 18 does not change it");
  CHECK(hint.scenario.at(0).crossing.first_line == 18);
}

TEST_CASE("guarded sends go up together, in their order and with their conditions") {
  CHECK(patch_main_body("hoist-send", R"(
  smooth(inner);
  if (rank > 0) MPI_Send(edge, N, MPI_DOUBLE, rank - 1, 0, WORLD);
  if (rank < size - 1) {
    MPI_Send(other, N, MPI_DOUBLE, rank + 1, 0, WORLD);
  }
)",
                        "MPI_Send(edge") == R"(
  MPI_Request edge_request;
  MPI_Request other_request;
  if (rank > 0) MPI_Isend(edge, N, MPI_DOUBLE, rank - 1, 0, WORLD, &edge_request);
  if (rank < size - 1) MPI_Isend(other, N, MPI_DOUBLE, rank + 1, 0, WORLD, &other_request);
  smooth(inner);
  if (rank > 0) MPI_Wait(&edge_request, MPI_STATUS_IGNORE);
  if (rank < size - 1) {
    MPI_Wait(&other_request, MPI_STATUS_IGNORE);
  }
)");
}

TEST_CASE("the send mode is kept, a ready send stays, and a non-blocking send just moves") {
  const auto hoist_call = [](const std::string& call) {
    return patch_main_body("hoist-send", "\n  MPI_Request r;\n  smooth(inner);\n  " + call + "\n",
                           call);
  };
  CHECK(hoist_call("MPI_Ssend(edge, N, MPI_DOUBLE, 1, 3, WORLD);").find("MPI_Issend(") !=
        std::string::npos);
  CHECK_REFUSED(hoist_call("MPI_Rsend(edge, N, MPI_DOUBLE, 1, 3, WORLD);"), "receive being posted");
  CHECK(hoist_call("MPI_Isend(edge, N, MPI_DOUBLE, 1, 3, WORLD, &r); // go") ==
        "\n  MPI_Request r;\n  MPI_Isend(edge, N, MPI_DOUBLE, 1, 3, WORLD, &r); // go\n  "
        "smooth(inner);\n");
}

TEST_CASE("the send half of MPI_Sendrecv is hoisted without the receive") {
  CHECK(patch_main_body(
            "hoist-send",
            "\n  smooth(inner);\n  MPI_Sendrecv(edge, N, MPI_DOUBLE, 1, 0, inner, N, MPI_DOUBLE, "
            "1, 0, WORLD, MPI_STATUS_IGNORE);\n",
            "MPI_Sendrecv") == R"(
  MPI_Request send_request;
  MPI_Isend(edge, N, MPI_DOUBLE, 1, 0, WORLD, &send_request);
  smooth(inner);
  MPI_Recv(inner, N, MPI_DOUBLE, 1, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&send_request, MPI_STATUS_IGNORE);
)");
}

TEST_CASE("statements that only prepare the arguments go up too") {
  CHECK(patch_main_body("hoist-send", R"(
  smooth(inner);
  const int right = rank + 1;  // in a line
  const int code = MPI_Send(edge, N, MPI_DOUBLE, right, 3, WORLD);
)",
                        "MPI_Send") == R"(
  const int right = rank + 1;  // in a line
  MPI_Request edge_request;
  MPI_Isend(edge, N, MPI_DOUBLE, right, 3, WORLD, &edge_request);
  smooth(inner);
  const int code = MPI_Wait(&edge_request, MPI_STATUS_IGNORE);
)");
}

TEST_CASE("a send does not pass a write to its buffer, by any name") {
  CHECK_PATCHED(hoist_edge_send("inner[0] = sum(edge);"));
  CHECK_REFUSED(hoist_edge_send("smooth(edge);"), "writes `edge`");
  SUBCASE("an alias") {
    CHECK_REFUSED(hoist_edge_send("double *p = n > 2 ? edge : inner; smooth(p);"), "`edge`");
  }
  SUBCASE("a stored pointer") {
    const std::string declarations =
        "static double *kept; static void keep(double *p) { kept = p; } static void step(void) { "
        "smooth(kept); }";
    CHECK_REFUSED(hoist_edge_send("keep(edge); step();", declarations), "`edge`");
    CHECK_PATCHED(hoist_edge_send("keep(inner); step();", declarations));
  }
  SUBCASE("a struct member") {
    const std::string declarations =
        "struct Grid { double *a, *b; }; static void step(struct Grid *g) { smooth(g->a); }";
    CHECK_REFUSED(hoist_edge_send("struct Grid g = {edge, inner}, h = g; step(&h);", declarations),
                  "`edge`");
    CHECK_PATCHED(hoist_edge_send("struct Grid g = {inner, edge}, h = g; step(&h);", declarations));
  }
  SUBCASE("a function pointer") {
    CHECK_REFUSED(hoist_edge_send("void (*f)(double *) = smooth; f(inner);"), "cannot be seen");
  }
  SUBCASE("a pointer that went through an integer") {
    CHECK_REFUSED(hoist_edge_send("long a = (long)edge; smooth((double *)a);"), "`edge`");
  }
  SUBCASE("a pointer that was copied as bytes") {
    CHECK_REFUSED(
        hoist_edge_send("double *p = inner, *q = edge; memcpy(&p, &q, sizeof p); smooth(p);",
                        "#include <string.h>\n"),
        "`edge`");
  }
  SUBCASE("the C library") {
    CHECK_REFUSED(hoist_edge_send("memset(edge + 5, 0, 8);", "#include <string.h>\n"),
                  "writes `edge`");
  }
  SUBCASE("a receive that is still open") {
    CHECK_REFUSED(hoist_edge_send("MPI_Request r;\nMPI_Irecv(edge, N, MPI_DOUBLE, 0, 0, WORLD, "
                                  "&r);\nMPI_Wait(&r, MPI_STATUS_IGNORE);"),
                  "`edge`");
  }
}

TEST_CASE("a global that a callee in another file writes is in the way") {
  const auto query_with_target = [](const std::string& target) {
    source_mapper::Files files = make_program(
        "\n  step();\n  MPI_Send(halo, N, MPI_DOUBLE, 1, 3, WORLD);\n", "#include \"step.h\"\n");
    files["include/step.h"] = "extern double halo[1024], core[1024];\nvoid step(void);\n";
    files["lib/step.c"] =
        "#include \"step.h\"\ndouble halo[1024], core[1024];\nvoid step(void) { for (int i = 0; i "
        "< 9; i++) " +
        target + "[i] = 2; }\n";
    return query_hints("hoist-send", files, "MPI_Send");
  };
  CHECK(query_with_target("core").has_patch());
  CHECK(query_with_target("halo").get_blocker() ==
        "step() at line 18 (see lib/step.c:3) writes `halo`.");
}

TEST_CASE("a send does not pass a change to its arguments") {
  CHECK_REFUSED(
      patch_main_body("hoist-send",
                      "\n  n = sum(inner);\n  MPI_Send(edge, n, MPI_DOUBLE, 1, 3, WORLD);\n",
                      "MPI_Send"),
      "writes `n`");
  CHECK_REFUSED(
      patch_main_body("hoist-send",
                      "\n  inner[k] = sum(inner);\n  int k = 4;\n  MPI_Send(edge, N, MPI_DOUBLE, "
                      "1, k, WORLD);\n",
                      "MPI_Send", "int k;"),
      "another `k`");
  CHECK_REFUSED(
      patch_main_body(
          "hoist-send",
          "\n  inner[n] = sum(inner);\n  n = 4;\n  MPI_Send(edge, n, MPI_DOUBLE, 1, 3, WORLD);\n",
          "MPI_Send"),
      "reads `n`");
  CHECK_REFUSED(
      patch_main_body("hoist-send",
                      "\n  smooth(inner);\n  MPI_Send(edge, N, MPI_DOUBLE, 1, n++, WORLD);\n",
                      "MPI_Send"),
      "side effects");
}

TEST_CASE("an argument may come from a function that only reads") {
  const auto patch_send_after = [](const std::string& work) {
    return patch_main_body(
        "hoist-send", "\n" + work + "\nMPI_Send(edge, N, MPI_DOUBLE, peer(), 3, WORLD);\n",
        "MPI_Send",
        "static double next[N]; static int peer(void) { if (next[1] < 0) return 0; return "
        "next[1]; }");
  };
  CHECK_PATCHED(patch_send_after("smooth(inner);"));
  CHECK_REFUSED(patch_send_after("smooth(next);"), "writes `next`");
}

TEST_CASE("of several programs in one directory, the one that ran counts") {
  source_mapper::Files files =
      make_program("\nstep(edge);\nMPI_Send(edge, N, MPI_DOUBLE, 1, 3, WORLD);\n",
                   "void step(double *);", "one/main.c");
  files["one/step.c"] = "void step(double *v) { for (int i = 0; v[i] > 0; i++) {} }";
  files["two/step.c"] = "void step(double *v) { for (int i = 0; i < 9; i++) v[i] = 0; }";
  CHECK_FALSE(query_hints("hoist-send", files, "MPI_Send").has_patch());
  files["two/main.c"] = "int main(void) { return 0; }";
  CHECK(query_hints("hoist-send", files, "MPI_Send").has_patch());
}

TEST_CASE("a send does not pass a control transfer, or anything that it may be a signal for") {
  CHECK_REFUSED(hoist_edge_send("if (sum(inner) > 1) return 1;"), "may leave at line 17");
  CHECK_REFUSED(hoist_edge_send("if (sum(inner) > 1) exit(1);"), "throw or exit");
  CHECK_REFUSED(
      hoist_edge_send("save(inner);",
                      "static void save(double *v) { FILE *f = fopen(\"out\", \"w\"); fwrite(v, 8, "
                      "N, f); fclose(f); }"),
      "input or output");
  CHECK_REFUSED(hoist_edge_send("for (int i = 0; i < N; i++) flag = i;", "volatile int flag;"),
                "volatile");
  CHECK_REFUSED(hoist_edge_send("unseen(inner);", "void unseen(double *);"), "cannot be seen");
  CHECK_REFUSED(
      hoist_edge_send("double *w; MPI_Win win;\nMPI_Win_allocate_shared(8 * N, 8, MPI_INFO_NULL, "
                      "WORLD, &w, &win);\nfill(w);"),
      "other ranks can reach");
  CHECK_PATCHED(
      hoist_edge_send("if (sum(inner) < 0) { puts(\"diverged\"); MPI_Abort(WORLD, 1); }"));
  CHECK_PATCHED(
      hoist_edge_send("#pragma omp parallel for\nfor (int i = 0; i < N; i++) inner[i] = i;"));
}

TEST_CASE("a send passes another message only if no receive can tell") {
  const auto make_declarations = [](const std::string& tag, const std::string& received_tag) {
    return "static void first(double *v) { MPI_Send(v, N, MPI_DOUBLE, 1, " + tag +
           ", WORLD); }\n"
           "static void peer(double *v) { MPI_Recv(v, N, MPI_DOUBLE, " +
           received_tag + ", WORLD, MPI_STATUS_IGNORE); }\n";
  };
  const std::string work = "if (rank == 1) { peer(other); return 0; }\nfirst(inner);";
  CHECK_PATCHED(hoist_edge_send(work, make_declarations("4", "0, 4")));
  CHECK_REFUSED(hoist_edge_send(work, make_declarations("3", "0, 3")),
                "the same receive could match");
  CHECK_REFUSED(hoist_edge_send(work, make_declarations("4", "0, MPI_ANY_TAG")),
                "the same receive could match");
  CHECK_REFUSED(hoist_edge_send(work, make_declarations("4", "MPI_ANY_SOURCE, 4")),
                "MPI_ANY_SOURCE");
}

TEST_CASE("a send does not pass a receive that may signal a finished file") {
  const std::string receive = "MPI_Recv(other, N, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);";
  CHECK_PATCHED(hoist_edge_send(receive));
  CHECK_REFUSED(hoist_edge_send("if (rank == 0) fclose(fopen(\"out\", \"w\"));\n" + receive),
                "changes a file");
}

TEST_CASE("nothing is edited inside a macro, across a condition or in a file with errors") {
  CHECK_REFUSED(patch_main_body("hoist-send", "\n  smooth(inner);\n  SEND(edge);\n", "SEND(edge",
                                "#define SEND(v) MPI_Send(v, N, MPI_DOUBLE, 1, 3, WORLD)\n"),
                "macro");
  CHECK_REFUSED(hoist_edge_send("smooth(inner);\n#ifdef EXTRA\nfill(edge);\n#endif"), "with EXTRA");
  CHECK_REFUSED(
      hoist_edge_send("step(edge);",
                      "static void step(double *v) {\nsum(v);\n#ifdef EXTRA\nfill(v);\n#endif\n}"),
      "with EXTRA");
  CHECK_REFUSED(hoist_edge_send("smooth(inner);", "int broken = ;"), "does not parse");
}

TEST_CASE("a patch keeps the file's tabs, line ends, byte order mark and style of names") {
  const std::string head =
      "\xEF\xBB\xBF#include <mpi.h>\r\n/* caf\xE9 */\r\nvoid doWork(double *v) { for (;;) v[0]++; "
      "}\r\n"
      "int main(void) {\r\n\tdouble sendBuf[4], inner[4], sendBufRequest;\r\n";
  const HintResult result = query_hints(
      "hoist-send",
      {{"my code/a b.c",
        head + "\tdoWork(inner);\r\n\tMPI_Send(sendBuf,4,MPI_DOUBLE,1,0,MPI_COMM_WORLD);\r\n}"}},
      "MPI_Send");
  CHECK(result.patched_files.at("my code/a b.c") ==
        head +
            "\tMPI_Request "
            "sendBufRequest2;\r\n\tMPI_Isend(sendBuf,4,MPI_DOUBLE,1,0,MPI_COMM_WORLD,&"
            "sendBufRequest2);\r\n"
            "\tdoWork(inner);\r\n\tMPI_Wait(&sendBufRequest2, MPI_STATUS_IGNORE);\r\n}");
  CHECK(result.hints.at(0).patch.find('\xE9') == std::string::npos);
}

TEST_CASE("a send starts above a conditional pragma, which stays with its loop") {
  const std::string loop =
      "#ifdef __GNUC__\n#pragma GCC unroll 2\n#endif\n"
      "  for (int i = 0; i < N; i++) inner[i] = i;";
  CHECK(hoist_edge_send("  fill(edge);\n" + loop).contains("&edge_request);\n" + loop));
}

TEST_CASE("a standard function may store the address of an argument that it converts") {
  for (const std::string store :
       {"std::iota(rows, rows + 2, &edge[0]);", "std::exchange(rows[0], edge);",
        "double (*matrix)[N] = &edge; std::copy(matrix, matrix + 1, rows);"}) {
    CAPTURE(store);
    const auto hoist_over_write = [](const std::string& setup) {
      return hoist_edge_send(
          "double *rows[2] = {inner, inner};\nif (rank < 9) { " + setup + " }\nfill(rows[0]);",
          "#include <algorithm>\n#include <numeric>\n#include <utility>\n", "main.cpp");
    };
    CHECK_REFUSED(hoist_over_write(store), "`edge`");
    CHECK_PATCHED(hoist_over_write(""));
  }
}

TEST_CASE("a function of another file may swap the container of a range-for") {
  const auto query_with_body = [](const std::string& body) {
    source_mapper::Files files = make_program(
        R"(
  std::vector<double> u(N), v(N);
  for (double &x : u) {
    prepare_step(u, v);
    for (int i = 0; i < N; i++) x += i;
    MPI_Send(v.data(), N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  }
)",
        "#include <vector>\nvoid prepare_step(std::vector<double> &, std::vector<double> &);\n",
        "main.cpp");
    files["step.cpp"] =
        "#include <vector>\nvoid prepare_step(std::vector<double> &u, std::vector<double> &v) { " +
        body + " }\n";
    return query_hints("hoist-send", files, "MPI_Send(v.data()");
  };
  CHECK_FALSE(query_with_body("u.swap(v);").has_patch());
  CHECK(query_with_body("v[0] = 1;").has_patch());
}
