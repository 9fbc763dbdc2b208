// Effects of an edit that no access in the edited statements shows.
#include "tests/recommender/hint_query.h"

using namespace kappa;
using namespace kappa::recommender;

namespace {

/// Hoists the send of `n` elements of `edge` to rank `peer`, between `before` and `following`.
std::string hoist_send(const std::string& before, const std::string& following = "",
                       const std::string& declarations = "", const std::string& file = "main.c") {
  return patch_main_body(
      "hoist-send",
      "\nint peer = atoi(argv[2]);\n" + before +
          "\nMPI_Send(edge, n, MPI_DOUBLE, peer, 3, WORLD);\n" + following + "\n",
      "MPI_Send(edge", "#include <assert.h>\n#include <errno.h>\n" + declarations, file);
}

/// Removes the barrier between two worksharing loops with the given bodies.
std::string add_nowait(const std::string& prologue, const std::string& first_body,
                       const std::string& second_body, const std::string& declarations) {
  return patch_main_body("add-nowait",
                         "\n#pragma omp parallel\n{\n" + prologue +
                             "\n#pragma omp for schedule(static)\nfor (int i = 0; i < N; i++) " +
                             first_body + "\n#pragma omp for\nfor (int i = 0; i < N; i++) " +
                             second_body + "\n}\n",
                         "omp for schedule", declarations);
}

}  // namespace

TEST_CASE("a send does not start above an abort that validates its arguments or buffer") {
  const auto hoist_over_check = [](const std::string& check) {
    return hoist_send("solve(inner, edge, peer, n, size);", "",
                      "static void fail(void) { MPI_Abort(WORLD, 1); }\n"
                      "static void solve(double *v, double *sent, int to, int count, int ranks) {" +
                          check + " smooth(v); }");
  };
  CHECK_REFUSED(hoist_over_check("if (to < 0) fail();"), "check of `peer`");
  CHECK_REFUSED(hoist_over_check("assert(count <= N);"), "check of `n`");
  CHECK_REFUSED(hoist_over_check("if (ranks < 2) abort();"), "the number of ranks");
  CHECK_REFUSED(hoist_over_check("if (sum(sent) < 0) abort();"), "check of `edge`");
  CHECK_REFUSED(hoist_over_check("if (to < 0) { if (v[0] > 0) fail(); }"), "check of `peer`");
  CHECK_REFUSED(hoist_over_check("int errors = 0; if (to < 0) errors++; if (errors) fail();"),
                "check of `peer`");
  CHECK_REFUSED(hoist_over_check("do { if (to >= 0) break; fail(); } while (0);"),
                "check of `peer`");
  CHECK_REFUSED(hoist_over_check("for (int i = 0; i < 2; i++) assert(v[i] < ranks);"),
                "the number of ranks");
  CHECK_PATCHED(hoist_over_check("for (int i = 0; i < count; i++) assert(i < count);"));
  CHECK_PATCHED(hoist_over_check("double *work = malloc(count); if (!work) fail(); free(work);"));
}

TEST_CASE("no message passes an abort in a program that writes files") {
  const auto hoist_over_check = [](const std::string& check) {
    return hoist_send("solve(inner);", "if (rank == 1) fclose(fopen(\"state\", \"w\"));",
                      "static void solve(double *v) {" + check + " smooth(v); }");
  };
  CHECK_REFUSED(hoist_over_check("if (v[0] < 0) abort();"), "another rank writes output");
  CHECK_REFUSED(hoist_over_check("int *work = calloc(1, 4); if (*work) abort(); free(work);"),
                "another rank writes output");
  CHECK_PATCHED(hoist_over_check("int *work = malloc(4); if (!work) abort(); free(work);"));
}

TEST_CASE("no work starts while another rank or thread validates its input") {
  const auto split_barrier = [](const std::string& condition) {
    return patch_main_body(
        "split-collective",
        "\nif (" + condition +
            ") abort();\nMPI_Barrier(WORLD);\nfor (int i = 0; i < N; i++) edge[i] = i / n;\n",
        "MPI_Barrier");
  };
  CHECK_REFUSED(split_barrier("rank == 0 && n == 0"), "may abort on a check of");
  CHECK_PATCHED(split_barrier("n == 0"));
  CHECK_PATCHED(split_barrier("rank == 0 && argc > 2"));
  CHECK_REFUSED(add_nowait("", "if (other[i] == 0) abort();", "edge[i] = 1 / other[i];", ""),
                "may abort on a check of");
  CHECK_PATCHED(add_nowait("", "if (inner[i] == 0) abort();", "edge[i] = 1 / other[i];", ""));
}

TEST_CASE("no MPI call is inserted between an assignment of errno and its read") {
  CHECK_REFUSED(hoist_send("errno = 0; peer += rand();\nsmooth(inner);\nother[0] = errno;"),
                "reads `errno`");
  CHECK_PATCHED(hoist_send("smooth(inner);",
                           "errno = 0; n = strtol(argv[3], NULL, 10); if (errno != 0) n = 1;"));
  CHECK_PATCHED(hoist_send("smooth(inner);", "if (n < 0) { printf(\"%d\", errno); exit(1); }"));
}

TEST_CASE("an edit may shift only the line numbers that diagnostics report") {
  const auto hoist_before = [](const std::string& following) {
    return hoist_send("smooth(inner);", following, R"(
static void check(int code, int line) { if (code == 0) return; printf("%d", line); abort(); }
static void report(int line) { printf("%d", line); }
#define CHECK(code) check((code), __LINE__)
#define QUOTE(x) #x
#define STRINGIFY(x) QUOTE(x)
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define SEED __LINE__)");
  };
  CHECK_REFUSED(hoist_before("srand(SEED);"), "position in the source");
  CHECK_REFUSED(hoist_before("report(__LINE__);"), "position in the source");
  CHECK_REFUSED(hoist_before("puts(STRINGIFY(__LINE__));"), "position in the source");
  CHECK_REFUSED(hoist_before("enum { ID = __LINE__ };"), "position in the source");
  CHECK_REFUSED(hoist_before("fprintf(n ? stdout : stderr, \"%d\", __LINE__);"),
                "position in the source");
  CHECK_PATCHED(hoist_before("fputs(\"line \" STRINGIFY(__LINE__), stderr);"));
  CHECK_PATCHED(hoist_before("int JOIN(timer, __LINE__) = 0;"));
  CHECK_PATCHED(hoist_before("CHECK(MPI_Barrier(WORLD)); assert(n > 0);"));
  CHECK_PATCHED(hoist_before("fprintf(stderr, \"%d\", __LINE__);"));
  CHECK_PATCHED(hoist_send("peer += __LINE__;\nsmooth(inner);"));
}

TEST_CASE("a default argument may hold a line number") {
  const auto hoist_before = [](const std::string& statement) {
    return hoist_send(
        "smooth(inner);", "report(n);",
        "static void report(int code, int line = __builtin_LINE()) { " + statement + " }",
        "main.cpp");
  };
  CHECK_REFUSED(hoist_before("printf(\"%d\", line);"), "position in the source");
  CHECK_PATCHED(hoist_before("if (code) throw line;"));
}

TEST_CASE("a request array is sized only from a bound whose every write is known") {
  const auto overlap_sends = [](const std::string& setup, const std::string& bound) {
    return patch_main_body("overlap-sends",
                           "\n" + setup + "\nfor (int to = 0; to < " + bound +
                               "; to++) MPI_Send(edge, N, MPI_DOUBLE, to, 0, WORLD);\n",
                           "MPI_Send", "struct Grid { int size; };\nstatic int worker_count;");
  };
  CHECK_PATCHED(overlap_sends("int count = 2;", "count"));
  CHECK_PATCHED(overlap_sends("worker_count = size - 1;", "worker_count"));
  CHECK_PATCHED(
      overlap_sends("struct Grid grid = {1}; MPI_Comm_size(WORLD, &grid.size);", "grid.size"));
  CHECK_REFUSED(overlap_sends("int count = 2, *option = &count; *option = n;", "count"), "loop");
  CHECK_REFUSED(overlap_sends("if (n == 0) size = -1;", "size - 1"), "loop");
}

TEST_CASE("adjacent bit-fields are one memory location") {
  const auto with_members = [](const std::string& members) {
    return add_nowait("", "cells[i].active = sum(other) > 0;", "cells[N - 1 - i].visited = 1;",
                      "static struct { " + members + " } cells[N];");
  };
  CHECK_REFUSED(with_members("unsigned active : 1, visited : 1;"), "on another thread");
  CHECK_PATCHED(with_members("unsigned active : 1; int count; unsigned visited : 1;"));
}

TEST_CASE("a barrier stays while other threads use memory from alloca") {
  const auto allocated_by = [](const std::string& allocator) {
    return add_nowait("rows[omp_get_thread_num()] = " + allocator + "(8 * n);\n#pragma omp barrier",
                      "edge[i] = sum(rows[0]);", "inner[i] = i;", "static double *rows[N];");
  };
  CHECK_REFUSED(allocated_by("alloca"), "belongs to one thread");
  CHECK_PATCHED(allocated_by("malloc"));
}

TEST_CASE("a statement expression reads a private variable before its value is assigned") {
  const auto change_schedule = [](const std::string& operand) {
    return patch_main_body(
        "change-schedule",
        "\nint t = 0;\n#pragma omp parallel for firstprivate(t)\nfor (int i = 0; i < n; "
        "i++) { t = ({ int x = " +
            operand + "; x + 1; }); for (int k = 0; k < i; k++) edge[i] += t; }\n",
        "omp parallel for");
  };
  CHECK_REFUSED(change_schedule("t"), "may carry a value");
  CHECK_PATCHED(change_schedule("i"));
}
