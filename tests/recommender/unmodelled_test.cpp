// What the proof does not model blocks a patch, and its modelled neighbour does not.
#include <fmt/format.h>

#include "source-mapper/dependence/library_functions.h"
#include "tests/recommender/hint_query.h"

using namespace kappa;
using namespace kappa::recommender;

namespace {

/// Whether the send of `arguments` starts above the last line of `work`.
bool is_hoisted(const std::string& work, const std::string& arguments,
                const std::string& declarations = "", const std::string& file = "main.c") {
  const HintResult result =
      query_hints("hoist-send",
                  make_program("\n" + work + "\nMPI_Send(" + arguments + ", 1, 3, WORLD);\n",
                               declarations, file),
                  "MPI_Send(");
  INFO(work, "\n", result.get_blocker());
  REQUIRE_FALSE(result.get_blocker().contains("parse"));
  const std::string& text = result.patched_files.at(file);
  return result.has_patch() &&
         text.find("MPI_Isend") < text.rfind(work.substr(work.rfind('\n') + 1));
}

bool is_edge_hoisted(const std::string& work, const std::string& declarations = "",
                     const std::string& file = "main.c") {
  return is_hoisted(work, "edge, N, MPI_DOUBLE", declarations, file);
}

bool is_edge_hoisted_in_cxx(const std::string& work, const std::string& declarations = "") {
  return is_edge_hoisted(work, declarations, "main.cpp");
}

}  // namespace

TEST_CASE("a library function is described by its exact name") {
  CHECK(source_mapper::find_library_function("", "strtol") != nullptr);
  CHECK(source_mapper::find_library_function("std::vector", "push_back") != nullptr);
  for (const auto& [scope, name] : {std::pair{"", "strtok_r"},
                                    {"", "pthread_cond_wait"},
                                    {"", "omp_get_mapped_ptr"},
                                    {"", "H5Dwrite"},
                                    {"std::__basic_future", "wait"},
                                    {"std::list", "splice"}}) {
    CAPTURE(name);
    CHECK(source_mapper::find_library_function(scope, name) == nullptr);
  }
  CHECK(is_edge_hoisted("inner[0] = sum(other) + atof(argv[1]);"));
  CHECK_FALSE(is_edge_hoisted("inner[0] = sum(other) + mblen(argv[1], 1);"));
}

TEST_CASE("a library function reads and writes what its description says") {
  const std::string declarations = "#include <string.h>\n";
  const std::string text = "char text[8], rest[8];\n";
  const auto is_text_hoisted = [&](const std::string& work) {
    return is_hoisted(text + work, "text, 8, MPI_CHAR", declarations);
  };
  CHECK(is_text_hoisted("strtok(rest, \" \");\nfor (int i = 0; i < n; i++) strtok(NULL, \" \");"));
  CHECK_FALSE(
      is_text_hoisted("strtok(text, \" \");\nfor (int i = 0; i < n; i++) strtok(NULL, \" \");"));
  CHECK(is_text_hoisted("for (int i = 0; i < n; i++) sprintf(rest, \"%s\", text);"));
  CHECK_FALSE(is_text_hoisted("for (int i = 0; i < n; i++) sprintf(rest, \"%hhn\", text);"));
  CHECK_FALSE(
      is_text_hoisted("char *end; strtol(text, &end, 10);\nfor (int i = 0; i < n; i++) *end = 0;"));
}

TEST_CASE("an unknown pragma blocks its function, and a pragma that only tunes does not") {
  const std::string loop = "for (int i = 0; i < N; i++) inner[i] = 0;";
  CHECK(is_edge_hoisted("#pragma GCC unroll 4\n" + loop));
  CHECK_FALSE(is_edge_hoisted("#pragma acc update self(edge)\n" + loop));
  CHECK_FALSE(
      is_edge_hoisted("{ UPDATE; " + loop + " }", "#define UPDATE _Pragma(\"oss taskwait\")\n"));
  CHECK_FALSE(is_edge_hoisted("step(inner);",
                              "static void step(double *v) {\n#pragma acc wait\nsmooth(v);\n}"));
}

TEST_CASE("assembly, an alias and a weak function are unknown code") {
  CHECK_FALSE(is_edge_hoisted("{ smooth(inner); __asm__ volatile(\"\" ::: \"memory\"); }"));
  CHECK_FALSE(
      is_edge_hoisted("step(inner);", "__attribute__((weak)) void step(double *v) { smooth(v); }"));
  CHECK_FALSE(is_hoisted("step();", "halo, N, MPI_DOUBLE",
                         "double halo[N]; extern double same[N] __attribute__((alias(\"halo\")));\n"
                         "static void step(void) { smooth(same); }"));
}

TEST_CASE("a buffer may reach past its member, unless it is shown to fit") {
  const std::string declarations =
      "struct P { double x[4], v[4]; } p; static void kick(void) { for (int i = 0; i < 4; i++) "
      "p.v[i]++; }";
  CHECK(is_hoisted("kick();", "p.x, 4, MPI_DOUBLE", declarations));
  CHECK(is_hoisted("kick();", "&p.x[2], 2, MPI_DOUBLE", declarations));
  CHECK_FALSE(is_hoisted("kick();", "&p.x[2], 3, MPI_DOUBLE", declarations));
  CHECK_FALSE(is_hoisted("kick();", "p.x, n, MPI_DOUBLE", declarations));
  CHECK_FALSE(is_hoisted("double *from = p.x + 3;\nkick();", "from, 2, MPI_DOUBLE", declarations));
  CHECK_FALSE(is_hoisted("MPI_Datatype t; MPI_Type_contiguous(n, MPI_DOUBLE, &t);\nkick();",
                         "p.x, 1, t", declarations));
  CHECK_FALSE(is_hoisted("memset(p.x, 0, n);", "p.v, 4, MPI_DOUBLE",
                         "#include <string.h>\n" + declarations));
  CHECK_FALSE(is_hoisted("for (int i = 0; i < 64; i++) ((char *)p.x)[i] = 0;", "p.v, 4, MPI_DOUBLE",
                         declarations));
}

TEST_CASE("unsigned and narrowed integers wrap") {
  const auto is_head_hoisted = [](const std::string& work) {
    return is_hoisted(work, "edge, 4, MPI_DOUBLE");
  };
  CHECK(is_head_hoisted("for (size_t i = 4; i < (size_t)n - 1; i++) edge[i] = 0;"));
  CHECK(is_head_hoisted("for (size_t i = 0; i < N; i++) if (i >= 4) edge[i] = 0;"));
  CHECK_FALSE(is_head_hoisted("for (size_t i = 0; i < N; i++) if (i - 1 >= 9) edge[i] = 0;"));
  CHECK_FALSE(is_head_hoisted("for (unsigned i = 0; i < N; i++) if (i - 1 >= 9) edge[i] = 0;"));
  CHECK_FALSE(
      is_head_hoisted("for (int i = -1; i < 9; i++) if (i >= sizeof(double)) edge[i + 1] = 0;"));
  CHECK_FALSE(
      is_head_hoisted("for (long i = 1L << 32; i < (1L << 32) + 9; i++) edge[(int)i] = 0;"));
  CHECK_FALSE(is_head_hoisted("for (unsigned i = 65536; i < 65537; i++) edge[i * i] = 0;"));
}

TEST_CASE("a jump into a loop or a branch voids its bounds") {
  CHECK_FALSE(is_hoisted("{ int i = 0; goto body; for (i = 4; i < N; i++) { body: edge[i] = 0; } }",
                         "edge, 4, MPI_DOUBLE"));
  CHECK_FALSE(is_hoisted("step(edge, n);", "edge, 4, MPI_DOUBLE",
                         "static void step(double *v, int k) { for (int i = 0; i < N; i++) switch "
                         "(k) { default: if (i >= 4) { case 1: v[i] = 0; } } }"));
}

TEST_CASE("addresses escape through containers, constructors and initialisers") {
  const std::string declarations =
      "#include <iterator>\n#include <memory>\n#include <utility>\n#include <vector>\n"
      "struct View { double* p; View(double* q) : p(q) {} };\n"
      "struct Own { double data[N]; double* inner = data; };\n";
  for (const std::string store :
       {"std::vector<double*> v; v.emplace_back({0});\nsmooth(v[0]);",
        "std::vector<double*> v; auto p = {0}; copy(&p, &p + 1, back_inserter(v));\nsmooth(v[0]);",
        "std::pair<double*, int> v({0}, 1);\nsmooth(v.first);",
        "auto v = std::make_unique<double*>({0});\nsmooth(*v);",
        "double* p = {0}; auto f = [p] {{ smooth(p); }}; p = other;\nf();"}) {
    CHECK(is_edge_hoisted_in_cxx(fmt::format(fmt::runtime(store), "inner"), declarations));
    CHECK_FALSE(is_edge_hoisted_in_cxx(fmt::format(fmt::runtime(store), "edge"), declarations));
  }
  CHECK_FALSE(is_edge_hoisted_in_cxx("std::vector<View> v; v.emplace_back(edge);\nsmooth(v[0].p);",
                                     declarations));
  CHECK_FALSE(is_hoisted("Own own{};\nsmooth(own.inner);", "own.data, N, MPI_DOUBLE", declarations,
                         "main.cpp"));
  CHECK_FALSE(is_hoisted("Own own = make();\nsmooth(own.inner);", "own.data, N, MPI_DOUBLE",
                         declarations + "static Own make() { return Own{}; }", "main.cpp"));
  CHECK_FALSE(is_hoisted("std::vector<Ref> v(1);\nsmooth(v[0].p);", "halo, N, MPI_DOUBLE",
                         declarations + "static double halo[N]; struct Ref { double* p = halo; };",
                         "main.cpp"));
}

TEST_CASE("the library may run the program's deleters and allocators") {
  const std::string declarations =
      "#include <memory>\nstruct Fill { void operator()(double* p) const { fill(p); } };\n";
  CHECK_FALSE(is_edge_hoisted_in_cxx(
      "std::unique_ptr<double, Fill> p(edge);\n{ smooth(inner); p.reset(); }", declarations));
}

TEST_CASE("a condition is negated and joined by its structure") {
  const auto get_guard = [](const std::string& branch, const std::string& declarations = "") {
    const std::string text = patch_main_body(
        "hoist-send",
        "\nsmooth(inner);\n" + branch + " MPI_Send(edge, N, MPI_DOUBLE, 1, 3, WORLD);\n",
        "MPI_Send", declarations, "main.cpp");
    const std::size_t begin = text.find("if (");
    return text.substr(begin, text.find(" MPI_Isend") - begin);
  };
  CHECK(get_guard("if (rank == 0) {} else") == "if (rank != 0)");
  CHECK(get_guard("if (!rank) {} else") == "if (rank)");
  CHECK(get_guard("if (rank == 0 or n) {} else") == "if (!(rank == 0 or n))");
  CHECK(get_guard("if (rank or size) if (n < 2)") == "if ((rank or size) && n < 2)");
  CHECK(get_guard("if (EITHER) if (n)", "#define EITHER rank || size\n") == "if ((EITHER) && n)");
  CHECK(get_guard("if (rank == MASKED) {} else", "#define MASKED 1 & n\n") ==
        "if (!(rank == MASKED))");
}

TEST_CASE("a name that a macro hides keeps its meaning") {
  const std::string text = patch_main_body(
      "hoist-send",
      "\nsmooth(inner);\ndouble halo[N];\nMPI_Send(HALO, N, MPI_DOUBLE, 1, 3, WORLD);\n",
      "MPI_Send(", "static double halo[N];\n#define HALO halo\n");
  CHECK(text.starts_with("\ndouble halo[N];\nMPI_Request send_request;\nMPI_Isend(HALO"));
}

TEST_CASE(
    "the analysis of a long chain of constants, or of many pointers, finishes with its proof") {
  std::string chain = "static void step(double *v, unsigned h0) {\n";
  std::string pointers;
  constexpr int count = 300;
  for (int index = 0; index < count; ++index) {
    chain += fmt::format("const unsigned h{} = h{} ^ (h{} << 5);\n", index + 1, index, index);
    pointers += fmt::format(
        "double *p{0} = malloc(8); table[n++] = p{0}; p{0} = table[{0}]; *p{0} = 1;\n", index);
  }
  chain += fmt::format("for (int i = 0; i < N; i++) v[h{} % 8] += 1;\n}}", count);
  CHECK(is_edge_hoisted("step(inner, n);", chain));
  CHECK_FALSE(is_edge_hoisted("step(edge, n);", chain));
  CHECK(is_edge_hoisted(pointers + "smooth(p0);", "static double *table[N];"));
  CHECK_FALSE(
      is_edge_hoisted(pointers + "table[0] = edge;\nsmooth(p0);", "static double *table[N];"));
}

TEST_CASE("a proof that exceeds the work budget is given up, and says so") {
  std::string chain = "static void step0(double *v) { smooth(v); }\n";
  constexpr int depth = 1100;
  for (int index = 1; index <= depth; ++index)
    chain += fmt::format("static void step{}(double *v) {{ step{}(v); }}\n", index, index - 1);
  CHECK_REFUSED(
      patch_main_body(
          "hoist-send",
          fmt::format("\nstep{}(inner);\nMPI_Send(edge, N, MPI_DOUBLE, 1, 3, WORLD);\n", depth),
          "MPI_Send", chain),
      "work budget");
}
