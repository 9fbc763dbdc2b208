#include "tests/recommender/hint_query.h"

using namespace kappa;
using namespace kappa::recommender;

namespace {

const std::string receive_edge =
    "  MPI_Recv(edge, N, MPI_DOUBLE, 0, 3, WORLD, MPI_STATUS_IGNORE);\n";

}  // namespace

TEST_CASE("split-receive waits just before the first use of the buffer or the status") {
  CHECK(patch_main_body("split-receive", R"(
  MPI_Status status;
  MPI_Recv(edge, N, MPI_DOUBLE, 0, 3,
           WORLD, &status);
  smooth(inner);  // long
  n = status.MPI_TAG;
  smooth(other);
)",
                        "MPI_Recv") == R"(
  MPI_Status status;
  MPI_Request edge_request;
  MPI_Irecv(edge, N, MPI_DOUBLE, 0, 3,
            WORLD, &edge_request);
  smooth(inner);  // long
  MPI_Wait(&edge_request, &status);
  n = status.MPI_TAG;
  smooth(other);
)");
  const auto patch_receive_before = [](const std::string& work) {
    return patch_main_body("split-receive", "\n" + receive_edge + work + "\n", "MPI_Recv");
  };
  CHECK_REFUSED(patch_receive_before("inner[0] = sum(edge);"), "reads `edge`");
  CHECK_REFUSED(patch_receive_before("if (sum(inner) > 0) return 0;"), "may leave");
  CHECK_REFUSED(patch_receive_before("fread(inner, 8, N, stdin);"), "input or output");
}

TEST_CASE("split-receive leaves a branch, but not the block that holds its buffer") {
  CHECK(patch_main_body("split-receive",
                        "\n  if (rank > 0)\n  " + receive_edge + "  smooth(inner);\n",
                        "MPI_Recv") == R"(
  MPI_Request edge_request = MPI_REQUEST_NULL;
  if (rank > 0)
    MPI_Irecv(edge, N, MPI_DOUBLE, 0, 3, WORLD, &edge_request);
  smooth(inner);
  MPI_Wait(&edge_request, MPI_STATUS_IGNORE);
)");
  CHECK_REFUSED(patch_main_body("split-receive",
                                "\n  if (rank > 0) { double edge[N];\n" + receive_edge +
                                    "}\n  smooth(inner);\n",
                                "MPI_Recv"),
                "no work after");
}

TEST_CASE("post-receive-early posts once the buffer is free, and keeps the order of receives") {
  CHECK(patch_main_body("post-receive-early",
                        "\n  n = sum(edge);\n  smooth(inner);\n" + receive_edge, "MPI_Recv") == R"(
  n = sum(edge);
  MPI_Request edge_request;
  MPI_Irecv(edge, N, MPI_DOUBLE, 0, 3, WORLD, &edge_request);
  smooth(inner);
  MPI_Wait(&edge_request, MPI_STATUS_IGNORE);
)");
  const auto patch_receive_after = [](const std::string& call) {
    return patch_main_body("post-receive-early", "\n  first(inner);\n" + receive_edge,
                           "MPI_Recv(edge", "static void first(double *v) { " + call + "; }");
  };
  CHECK_PATCHED(patch_receive_after("MPI_Recv(v, N, MPI_DOUBLE, 0, 4, WORLD, MPI_STATUS_IGNORE)"));
  CHECK_REFUSED(patch_receive_after("MPI_Recv(v, N, MPI_DOUBLE, 0, 3, WORLD, MPI_STATUS_IGNORE)"),
                "same message");
  CHECK_REFUSED(
      patch_receive_after("MPI_Recv(v, N, MPI_DOUBLE, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE)"),
      "same message");
  CHECK_REFUSED(patch_receive_after("MPI_Probe(0, 3, WORLD, MPI_STATUS_IGNORE)"), "same message");
}

TEST_CASE("sink-wait passes the interior, but not the ghost row or the row that is being sent") {
  const auto make_body = [](const std::string& order, int first) {
    const std::string wait =
        "  // Complete the exchange.\n  MPI_Waitall(2, r, MPI_STATUSES_IGNORE);\n";
    const std::string work =
        "  for (int i = " + std::to_string(first) + " * n; i < N; i++) edge[i] = 0;\n";
    return "\n  MPI_Request r[2];\n  MPI_Irecv(edge, n, MPI_DOUBLE, 0, 0, WORLD, &r[0]);\n  "
           "MPI_Isend(edge + n, n, MPI_DOUBLE, 0, 0, WORLD, &r[1]);\n" +
           (order == "wait first" ? wait + work : work + wait);
  };
  CHECK(patch_main_body("sink-wait", make_body("wait first", 2), "MPI_Waitall") ==
        make_body("work first", 2));
  CHECK_REFUSED(patch_main_body("sink-wait", make_body("wait first", 1), "MPI_Waitall"),
                "writes `edge + n`");
  CHECK_REFUSED(patch_main_body("sink-wait", make_body("wait first", 0), "MPI_Waitall"),
                "writes `edge`");
}

TEST_CASE("sink-wait follows a request that another function started") {
  const std::string declarations =
      "static MPI_Request kept; static void start(double *v) { MPI_Request r; MPI_Irecv(v, N, "
      "MPI_DOUBLE, 0, 0, WORLD, &r); kept = r; }";
  const std::string wait = "\n  start(edge);\n  MPI_Wait(&kept, MPI_STATUS_IGNORE);\n";
  CHECK_PATCHED(
      patch_main_body("sink-wait", wait + "  smooth(inner);\n", "MPI_Wait", declarations));
  CHECK_REFUSED(patch_main_body("sink-wait", wait + "  n = sum(edge);\n", "MPI_Wait", declarations),
                "being received");
}

TEST_CASE("split-send waits before the buffer is next written") {
  CHECK(patch_main_body(
            "split-send",
            "\n  n = MPI_Ssend(edge, N, MPI_DOUBLE, 1, 3, WORLD);\n  inner[0] = sum(edge);\n  "
            "fill(edge);\n",
            "MPI_Ssend") == R"(
  MPI_Request edge_request;
  n = MPI_Issend(edge, N, MPI_DOUBLE, 1, 3, WORLD, &edge_request);
  inner[0] = sum(edge);
  MPI_Wait(&edge_request, MPI_STATUS_IGNORE);
  fill(edge);
)");
  CHECK_REFUSED(
      patch_main_body("split-send",
                      "\n  double *p = malloc(8 * N);\n  MPI_Send(p, N, MPI_DOUBLE, 1, 3, "
                      "WORLD);\n  free(p);\n  fill(edge);\n",
                      "MPI_Send"),
      "writes `p`");
}

TEST_CASE("a started send lets its pointer move on, but still protects what that pointed to") {
  const auto patch_send_before = [](const std::string& work) {
    return patch_main_body(
        "split-send",
        "\ndouble *p = edge;\nMPI_Send(p, n, MPI_DOUBLE, 1, 3, WORLD);\np += n, n = 0;\n" + work +
            "\n",
        "MPI_Send");
  };
  CHECK_PATCHED(patch_send_before("smooth(inner);"));
  CHECK_REFUSED(patch_send_before("for (int i = 0; i < 4; i++) p[i - 4] = 0;"), "writes `p`");
}

TEST_CASE("overlap-sends gives each iteration a request, if none touches an earlier one's buffer") {
  const auto make_loop = [](const std::string& part, const std::string& filled) {
    return "\n  double *all = (double *)malloc(8 * N * size);\n  for (int to = 1; to < size; to++) "
           "{\n    fill(" +
           filled + ");\n    MPI_Send(" + part + ", N, MPI_DOUBLE, to, 0, WORLD);\n  }\n";
  };
  CHECK(patch_main_body("overlap-sends", make_loop("all + to * N", "all + to * N"), "MPI_Send") ==
        R"(
  double *all = (double *)malloc(8 * N * size);
  MPI_Request all_requests[size + 1];
  int all_pending = 0;
  for (int to = 1; to < size; to++) {
    fill(all + to * N);
    MPI_Isend(all + to * N, N, MPI_DOUBLE, to, 0, WORLD, &all_requests[all_pending++]);
  }
  MPI_Waitall(all_pending, all_requests, MPI_STATUSES_IGNORE);
)");
  CHECK_PATCHED(
      patch_main_body("overlap-sends", make_loop("edge", "inner"), "MPI_Send", "", "main.cpp"));
  CHECK_REFUSED(patch_main_body("overlap-sends", make_loop("edge", "edge"), "MPI_Send"),
                "writes `edge`");
  CHECK_REFUSED(
      patch_main_body("overlap-sends", make_loop("all + to * N", "all + to * N - 1"), "MPI_Send"),
      "earlier iteration");
  CHECK_REFUSED(
      patch_main_body(
          "overlap-sends",
          "\n  for (int to = 1; to < size; to++)\n    MPI_Send(&to, 1, MPI_INT, to, 0, WORLD);\n",
          "MPI_Send"),
      "reuses `to`");
}

TEST_CASE("post-receives-together needs disjoint buffers") {
  const auto make_receive_pair = [](const std::string& second) {
    return "\n" + receive_edge + "  MPI_Recv(" + second +
           ", MPI_DOUBLE, 0, 2, WORLD, MPI_STATUS_IGNORE);\n";
  };
  CHECK(patch_main_body("post-receives-together", make_receive_pair("other, N"), "MPI_Recv") == R"(
  MPI_Request recv_requests[2];
  MPI_Irecv(edge, N, MPI_DOUBLE, 0, 3, WORLD, &recv_requests[0]);
  MPI_Irecv(other, N, MPI_DOUBLE, 0, 2, WORLD, &recv_requests[1]);
  MPI_Waitall(2, recv_requests, MPI_STATUSES_IGNORE);
)");
  CHECK_REFUSED(
      patch_main_body("post-receives-together", make_receive_pair("edge + 4, 4"), "MPI_Recv"),
      "writes `edge`");
  CHECK_REFUSED(patch_main_body("post-receives-together", make_receive_pair("other, (int)edge[0]"),
                                "MPI_Recv"),
                "reads `edge`");
  const auto make_loop = [](const std::string& part) {
    return "\n  for (int from = 1; from < size; from++)\n    MPI_Recv(" + part +
           ", MPI_DOUBLE, from, 0, WORLD, MPI_STATUS_IGNORE);\n";
  };
  CHECK_PATCHED(
      patch_main_body("post-receives-together", make_loop("&edge[from * n], n"), "MPI_Recv"));
  CHECK_REFUSED(patch_main_body("post-receives-together", make_loop("&edge[from], 2"), "MPI_Recv"),
                "earlier iteration");
}

TEST_CASE("split-collective changes every rank's call") {
  const source_mapper::Files files = make_program(R"(
  if (rank == 0) {
    MPI_Bcast(edge, N, MPI_DOUBLE, 0, WORLD);
    fill(edge);
  } else {
    MPI_Bcast(other, N, MPI_DOUBLE, 0, WORLD);
    smooth(inner);
    smooth(other);
  }
)");
  CHECK(
      query_hints("split-collective", files, "MPI_Bcast(other", {"MPI_Bcast(edge"}).patched_files ==
      make_program(R"(
  if (rank == 0) {
    MPI_Request edge_request;
    MPI_Ibcast(edge, N, MPI_DOUBLE, 0, WORLD, &edge_request);
    MPI_Wait(&edge_request, MPI_STATUS_IGNORE);
    fill(edge);
  } else {
    MPI_Request other_request;
    MPI_Ibcast(other, N, MPI_DOUBLE, 0, WORLD, &other_request);
    smooth(inner);
    MPI_Wait(&other_request, MPI_STATUS_IGNORE);
    smooth(other);
  }
)"));
  CHECK(query_hints("split-collective", files, "MPI_Bcast(other")
            .get_blocker()
            .starts_with("MPI_Bcast at line 18 may meet this call"));
}

TEST_CASE("split-collective stops at the result's first use, and a barrier at a clock") {
  const std::string reduce = "\n  MPI_Allreduce(edge, other, N, MPI_DOUBLE, MPI_SUM, WORLD);\n";
  CHECK(query_hints("split-collective", make_program(reduce + "smooth(inner);\n"), "MPI_Allreduce")
            .hints.at(0)
            .text.ends_with("can change the last digits."));
  CHECK_REFUSED(patch_main_body("split-collective", reduce + "n = sum(other);\n", "MPI_Allreduce"),
                "reads `other`");
  CHECK_REFUSED(patch_main_body("split-collective", reduce + "fill(edge);\n", "MPI_Allreduce"),
                "writes `edge`");
  CHECK_REFUSED(
      patch_main_body("split-collective",
                      "\n  MPI_Barrier(WORLD);\n  double t = MPI_Wtime();\n  smooth(inner);\n",
                      "MPI_Barrier"),
      "reads the clock");
}

TEST_CASE("drop-barrier is not advised where the source shows what the barrier orders") {
  const auto get_hints = [](const std::string& next) {
    return query_hints("drop-barrier",
                       make_program("\n  MPI_Barrier(WORLD);\n" + next, "void unseen(void);"),
                       "MPI_Barrier")
        .hints;
  };
  CHECK(get_hints("smooth(inner);\n").at(0).text.contains("orders nothing"));
  CHECK(get_hints("unseen();\n").at(0).text.contains("may be needed: unseen() at line 18"));
  CHECK(get_hints("MPI_Rsend(edge, N, MPI_DOUBLE, 1, 3, WORLD);\n").empty());
  CHECK(get_hints("smooth(inner);\nfclose(fopen(\"out\", \"a\"));\n").empty());
  CHECK(get_hints("printf(\"%d\", rank);\n").empty());
}
