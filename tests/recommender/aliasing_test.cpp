// Tests the read/write analysis through the statements that a send may be hoisted past.
#include "tests/recommender/hint_query.h"

using namespace kappa;
using namespace kappa::recommender;

namespace {

bool can_hoist_past(const std::string& work, const std::string& buffer,
                    const std::string& declarations = "", const std::string& file = "main.c") {
  const HintResult result = query_hints(
      "hoist-send",
      make_program("\n" + work + "\nMPI_Send(" + buffer + ", MPI_DOUBLE, 1, 3, WORLD);\n",
                   declarations, file),
      "MPI_Send(");
  INFO(result.get_blocker());
  REQUIRE(result.get_blocker().find("parse") == std::string::npos);
  // Only the last line of `work` is asked about.
  const std::string& text = result.patched_files.at(file);
  return result.has_patch() &&
         text.find("MPI_Isend") < text.rfind(work.substr(work.rfind('\n') + 1));
}

bool can_hoist_past_in_cxx(const std::string& work, const std::string& buffer,
                           const std::string& declarations = "") {
  return can_hoist_past(work, buffer,
                        "#include <array>\n#include <cassert>\n#include <vector>\nusing Vector = "
                        "std::vector<double>;\n" +
                            declarations,
                        "main.cpp");
}

}  // namespace

TEST_CASE("sections of one array are proved disjoint by their bounds") {
  const std::string declarations =
      "static void rows(double *u, int first, int last, int n) {\n"
      "  for (int i = first; i <= last; i++) { double *row = u + i * n; for (int j = 0; j < n; "
      "j++) row[j] = i; } }";
  const std::string grid = "double *u = malloc(8 * n * (size + 2));\n";
  CHECK(can_hoist_past(grid + "rows(u, 2, size, n);", "&u[n], n", declarations));
  CHECK(can_hoist_past(grid + "rows(u, 1, size - 1, n);", "u + size * n, n", declarations));
  CHECK_FALSE(can_hoist_past(grid + "rows(u, 1, size, n);", "&u[n], n", declarations));
  CHECK_FALSE(can_hoist_past(grid + "rows(u, 2, size, n);", "&u[n], n + 1", declarations));
  CHECK(
      can_hoist_past("static double m[8][N];\nfor (int i = 1; i < 8; i++) fill(m[i]);", "m[0], N"));
  CHECK_FALSE(can_hoist_past("static double m[8][N];\nfor (int i = 1; i < 8; i++) fill(m[i]);",
                             "m[0], 2 * N"));
  CHECK_FALSE(can_hoist_past("for (int i = 4; i < N; i++) { edge[i] = 0; i -= rank; }", "edge, 4"));
  CHECK_FALSE(can_hoist_past("for (int i = 4; i < N; i++) { int k = n; n++; edge[4 + k - n] = 0; }",
                             "edge, 4"));
  CHECK(can_hoist_past("for (int i = 0; i < N; i++) if (i >= 4) edge[i] = 0;", "edge, 4"));
}

TEST_CASE("each call of an allocating wrapper is its own array") {
  const std::string allocating_wrapper =
      "static double *make(void) { double *p = malloc(8 * N); if (!p) abort(); return p; }";
  const std::string caching_wrapper =
      "static double *make(void) { static double *p; if (!p) p = malloc(8 * N); return p; }";
  CHECK(can_hoist_past("double *a = make(), *b = make();\nsmooth(b);", "a, N", allocating_wrapper));
  CHECK_FALSE(
      can_hoist_past("double *a = make(), *b = make();\nsmooth(b);", "a, N", caching_wrapper));
}

TEST_CASE("two pointers that are only swapped stay disjoint") {
  const std::string pointer_declarations = "double *a = malloc(8 * N), *b = malloc(8 * N);\n";
  CHECK(can_hoist_past(pointer_declarations + "if (n) { double *t = a; a = b; b = t; }\nsmooth(b);",
                       "a, N"));
  CHECK_FALSE(can_hoist_past(
      pointer_declarations + "if (n) { double *t = a; a = b; if (rank) b = t; }\nsmooth(b);",
      "a, N"));
}

TEST_CASE("parameters are disjoint only if they are at every call") {
  const auto has_patch_for_calls = [](const std::string& calls) {
    const std::string declarations =
        "static void step(double *a, double *b) {\n smooth(b);\n MPI_Send(a, N, MPI_DOUBLE, 1, 3, "
        "WORLD);\n}";
    return query_hints("hoist-send", make_program("\n" + calls + "\n", declarations), "MPI_Send")
        .has_patch();
  };
  CHECK(has_patch_for_calls("step(edge, inner); step(inner, edge);"));
  CHECK_FALSE(has_patch_for_calls("step(edge, inner); step(edge, edge);"));
  CHECK_FALSE(has_patch_for_calls(
      "step(edge, inner); void (*f)(double *, double *) = step; f(edge, edge);"));
}

TEST_CASE("a caller that is hard to find still counts") {
  source_mapper::Files files =
      make_program("\nstep(edge, inner);\nonce(edge);\n",
                   "void once(double *);\nvoid step(double *a, double *b) {\n smooth(b);\n "
                   "MPI_Send(a, N, MPI_DOUBLE, 1, 3, WORLD);\n}");
  CHECK(query_hints("hoist-send", files, "MPI_Send").has_patch());
  SUBCASE("in a header") {
    files["once.h"] = "void step(double *, double *);\nvoid once(double *v) { step(v, v); }";
    files["once.c"] = "#include \"once.h\"";
  }
  SUBCASE("made by a macro") {
    files["once.c"] =
        "#define MAKE(name) void name(double *v) { step(v, v); }\nvoid step(double *, double "
        "*);\nMAKE(once)";
  }
  CHECK_FALSE(query_hints("hoist-send", files, "MPI_Send").has_patch());
}

TEST_CASE("a message may run on from one member into the next") {
  const std::string declarations =
      "struct P { double x, y, z; } p; union U { double a[N], b[N]; } u;";
  CHECK(can_hoist_past("p.y = sum(inner);", "&p.x, 1", declarations));
  CHECK_FALSE(can_hoist_past("p.y = sum(inner);", "&p.x, 3", declarations));
  CHECK_FALSE(can_hoist_past("fill(u.b);", "u.a, N", declarations));
}

TEST_CASE("vectors, arrays, members and references") {
  const std::string grid =
      "struct Grid { Vector u, v; int n;\n double& at(int i, int j) { assert(j < n); const int k = "
      "i * n + j; return u[k]; }\n"
      " void relax() { for (double& x : v) x /= 2; }\n"
      " void rows(int from) { for (int i = from; i < 9; i++) for (int j = 0; j < n; j++) at(i, j) "
      "= 0; } };";
  CHECK(can_hoist_past_in_cxx(
      "Grid g; g.u.resize(N); std::swap(g.u, g.v);\n{ g.relax(); g.rows(1); }", "g.u.data(), g.n",
      grid));
  CHECK_FALSE(can_hoist_past_in_cxx("Grid g;\ng.rows(0);", "&g.at(0, 0), g.n", grid));
  CHECK_FALSE(can_hoist_past_in_cxx("std::array<double, N> a; auto& r = a;\nsmooth(r.data());",
                                    "a.data(), N"));
  CHECK_FALSE(can_hoist_past_in_cxx(
      "Vector a(N), b(N); double* p = a.data(); a.swap(b);\nsmooth(p);", "b.data(), N"));
  CHECK_FALSE(can_hoist_past_in_cxx(
      "Vector a(N); double* p = a.data(); Vector b = std::move(a);\nsmooth(p);", "b.data(), N"));
  CHECK_FALSE(can_hoist_past_in_cxx("Vector a(N);\nfor (int i = 0; i < n; i++) a.push_back(1);",
                                    "a.data(), N"));
}

TEST_CASE("lambdas, destructors, virtual calls and exceptions") {
  const auto can_hoist_with_declarations = [](const std::string& work,
                                              const std::string& declarations) {
    return can_hoist_past(work, "edge, N", declarations, "main.cpp");
  };
  CHECK(can_hoist_with_declarations("auto f = [&] { smooth(inner); };\nf();", ""));
  CHECK_FALSE(can_hoist_with_declarations("auto f = [&] { smooth(edge); };\nf();", ""));
  CHECK_FALSE(can_hoist_with_declarations("{ Flush f{edge}; smooth(inner); }",
                                          "struct Flush { double* p; ~Flush() { fill(p); } };"));
  CHECK_FALSE(can_hoist_with_declarations("B* b = new B;\nb->run();",
                                          "struct B { virtual void run() { int x = 0; x++; } };"));
  CHECK_FALSE(can_hoist_with_declarations("check(inner);",
                                          "void check(double* v) { if (sum(v) > 0) throw 1; }"));
}

TEST_CASE("an algorithm is passed where its lambda only computes") {
  const auto can_hoist_past_lambda = [](const std::string& lambda,
                                        const std::string& range = "inner") {
    return can_hoist_past(
        "double k = 2;\nstd::transform(" + range + ", " + range + " + N, " + range + ", " + lambda +
            ");",
        "edge, N", "#include <algorithm>\n#include <cmath>\n#include <cstdlib>\ndouble* kept;",
        "main.cpp");
  };
  CHECK(can_hoist_past_lambda("[k](double x) { return std::max(std::sin(x), k); }"));
  CHECK_FALSE(can_hoist_past_lambda("[](double x) { return x + 1; }", "edge"));
  CHECK_FALSE(can_hoist_past_lambda("[&](double x) { return edge[0] = x; }"));
  CHECK_FALSE(can_hoist_past_lambda("[](double x) { return *kept = x; }"));
  CHECK_FALSE(can_hoist_past_lambda("[](double x) { if (x < 0) std::exit(1); return x; }"));
  CHECK_FALSE(can_hoist_past_lambda("[](double x) { if (x < 0) throw 1; return x; }"));
}

TEST_CASE("a template's patch must hold for each of its instances") {
  const std::string declarations =
      "struct Reads { static void on(double* v) { sum(v); } }; struct Writes { static void "
      "on(double* v) { fill(v); } };\n"
      "template <class T> void step(double* v) {\n T::on(v);\n MPI_Send(v, N, MPI_DOUBLE, 1, 3, "
      "WORLD);\n}";
  CHECK(query_hints("hoist-send", make_program("\nstep<Reads>(edge);\n", declarations, "main.cpp"),
                    "MPI_Send")
            .has_patch());
  CHECK_FALSE(query_hints("hoist-send",
                          make_program("\nstep<Reads>(edge); step<Writes>(edge);\n", declarations,
                                       "main.cpp"),
                          "MPI_Send")
                  .has_patch());
}

TEST_CASE("C++23: explicit objects, static operators and mdspan") {
  const auto can_hoist_in_cxx23 = [](const std::string& work) {
    return can_hoist_past(
        work, "edge, N",
        "#include <mdspan>\n"
        "struct Rows { double* p; double& operator[](this Rows& self, int i, int j) { "
        "return self.p[8 * i + j]; }\n"
        " void operator()(this Rows&, double* from, double* to) { *to = *from; } };\n"
        "struct Copy { static void operator()(double* to, double* from) { *to = *from; } };",
        "main.cpp");
  };
  CHECK(can_hoist_in_cxx23("Rows r{inner};\nfor (int i = 0; i < 8; i++) r[i, 1] = 0;"));
  CHECK_FALSE(can_hoist_in_cxx23("Rows r{edge};\nfor (int i = 0; i < 8; i++) r[i, 1] = 0;"));
  CHECK(can_hoist_in_cxx23("Rows r{};\nfor (int i = 0; i < 8; i++) r(edge, inner);"));
  CHECK_FALSE(can_hoist_in_cxx23("Rows r{};\nfor (int i = 0; i < 8; i++) r(inner, edge);"));
  CHECK(can_hoist_in_cxx23("for (int i = 0; i < 8; i++) Copy{}(inner, edge);"));
  CHECK_FALSE(can_hoist_in_cxx23("for (int i = 0; i < 8; i++) Copy{}(edge, inner);"));
  CHECK(
      can_hoist_in_cxx23("std::mdspan m(inner, 2, 4);\nfor (int i = 0; i < 4; i++) m[1, i] = 0;"));
  CHECK_FALSE(
      can_hoist_in_cxx23("std::mdspan m(edge, 2, 4);\nfor (int i = 0; i < 4; i++) m[1, i] = 0;"));
}
