// Which buffers a completion frees, which errors a call returns, and which collectives match.
#include "tests/recommender/hint_query.h"

using namespace kappa;
using namespace kappa::recommender;

namespace {

const std::string receive_reply =
    "MPI_Recv(other, 1, MPI_DOUBLE, 1, 0, WORLD, MPI_STATUS_IGNORE);\n";

}  // namespace

TEST_CASE("a wait protects the buffer of the iteration that started its request") {
  const auto patch_wait = [](const std::string& started, const std::string& waited) {
    return patch_main_body(
        "sink-wait",
        "\ndouble *a = malloc(8 * N), *b = malloc(8 * N);\nMPI_Request r[2];\nfor (int "
        "step = 0; step < n; step++) {\n"
        "MPI_Isend(a, N, MPI_DOUBLE, 1, 0, WORLD, " +
            started + ");\nMPI_Wait(" + waited +
            ", MPI_STATUS_IGNORE);\nfill(b);\ndouble *t = a; a = b; b = t;\n}\n",
        "MPI_Wait");
  };
  CHECK_PATCHED(patch_wait("&r[step % 2]", "&r[step % 2]"));
  CHECK_REFUSED(patch_wait("&r[step % 2]", "&r[(step + 1) % 2]"), "being sent");
}

TEST_CASE("MPI_Waitall completes the requests that were counted or indexed into its array") {
  const auto patch_wait = [](const std::string& starts, const std::string& count) {
    return patch_main_body(
        "sink-wait",
        "\ndouble *a = malloc(8 * N), *b = malloc(8 * N);\nMPI_Request r[4];\nfor (int "
        "step = 0; step < n; step++) {\nint k = 0;\n" +
            starts + "\nMPI_Waitall(" + count +
            ", r, MPI_STATUSES_IGNORE);\nfill(b);\ndouble *t = a; a = b; b = t;\n}\n",
        "MPI_Waitall");
  };
  const std::string loop =
      "for (int i = 0; i < 4; i++) MPI_Isend(a, N, MPI_DOUBLE, i, 0, WORLD, &r[i]);";
  CHECK_PATCHED(patch_wait("if (rank) MPI_Isend(a, N, MPI_DOUBLE, 1, 0, WORLD, &r[k++]);", "k"));
  CHECK_PATCHED(patch_wait(loop, "4"));
  CHECK_REFUSED(patch_wait(loop, "3"), "being sent");
}

TEST_CASE("a reply may be what shows that an earlier send is over") {
  const auto patch_split = [](const std::string& before, const std::string& rest) {
    return patch_main_body("split-receive",
                           "\nMPI_Request r;\nMPI_Isend(edge, N, MPI_DOUBLE, 1, 0, WORLD, &r);\n" +
                               before + receive_reply + rest,
                           "MPI_Recv");
  };
  const std::string wait = "MPI_Wait(&r, MPI_STATUS_IGNORE);\n";
  CHECK_PATCHED(patch_split(wait, "fill(edge);\n"));
  CHECK_PATCHED(patch_split("MPI_Request_free(&r);\n", "fill(inner);\n"));
  CHECK_REFUSED(patch_split("MPI_Request_free(&r);\n", "fill(edge);\n"), "`edge`");
  CHECK_REFUSED(patch_split("", "fill(edge);\n" + wait), "`edge`");
  CHECK_REFUSED(
      patch_main_body("post-receive-early",
                      "\nMPI_Request r;\nMPI_Isend(edge, N, MPI_DOUBLE, 1, 0, WORLD, "
                      "&r);\nMPI_Request_free(&r);\nreply(other);\n"
                      "MPI_Recv(edge, N, MPI_DOUBLE, 1, 7, WORLD, MPI_STATUS_IGNORE);\n",
                      "MPI_Recv(edge", "static void reply(double *other) { " + receive_reply + "}"),
      "earlier operation");
}

TEST_CASE("a call is not split where it may return an error") {
  const std::string body = "n = " + receive_reply + "smooth(inner);\n";
  CHECK_PATCHED(patch_main_body("split-receive", "\n" + body, "MPI_Recv"));
  CHECK_REFUSED(
      patch_main_body("split-receive",
                      "\nMPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);\n" + body, "MPI_Recv"),
      "error handler");
  CHECK_REFUSED(
      patch_main_body("split-receive", "\nunseen();\n" + body, "MPI_Recv", "void unseen(void);"),
      "return code");
}

TEST_CASE("a wildcard counts wherever the program names it") {
  const auto patch_send = [](const std::string& tag) {
    return patch_main_body(
        "hoist-send",
        "\nif (rank) { Peer{}.receive(other); return 0; }\nfirst(inner);\nMPI_Send(edge, N, "
        "MPI_DOUBLE, 1, 3, WORLD);\n",
        "MPI_Send(edge",
        "static void first(double *v) { MPI_Send(v, N, MPI_DOUBLE, 1, 4, WORLD); }\nenum { Tag = " +
            tag +
            " };\nstruct Peer { int tag = Tag; void receive(double *v) { MPI_Recv(v, N, "
            "MPI_DOUBLE, 0, tag, WORLD, MPI_STATUS_IGNORE); } };",
        "main.cpp");
  };
  CHECK_PATCHED(patch_send("4"));
  CHECK_REFUSED(patch_send("MPI_ANY_TAG"), "the same receive could match");
}

TEST_CASE("one statement that prints on several ranks makes their order visible") {
  const auto patch_send = [](const std::string& ending) {
    return patch_main_body(
        "hoist-send",
        "\n" + receive_reply + "MPI_Send(edge, N, MPI_DOUBLE, 2, 3, WORLD);\n" + ending, "MPI_Send",
        "static void report(void) { puts(\"done\"); }");
  };
  CHECK_PATCHED(patch_send("if (rank == 0) report();\n"));
  CHECK_PATCHED(patch_send("if (n < 0) { report(); exit(1); }\n"));
  CHECK_REFUSED(patch_send("if (rank == 0 || size < 9) report();\n"), "print on different ranks");
  CHECK_REFUSED(patch_send("int id = rank; if (n) id = 0; if (id == 0) report();\n"),
                "print on different ranks");
  CHECK_REFUSED(patch_send("if (rank % 8 == 0) report();\n"), "print on different ranks");
  CHECK_REFUSED(patch_send("if (n < 0) { report(); exit(0); }\n"), "print on different ranks");
}

TEST_CASE("a send does not pass the message that orders other ranks' output") {
  const auto patch_send = [](const std::string& last_rank) {
    return patch_main_body("hoist-send",
                           "\nif (rank == 0) puts(\"first\");\nif (rank == 1) {\n" + receive_reply +
                               "MPI_Send(edge, N, MPI_DOUBLE, 2, 3, WORLD);\n}\nif (rank == " +
                               last_rank + ") puts(\"second\");\n",
                           "MPI_Send");
  };
  CHECK_PATCHED(patch_send("0"));
  CHECK_REFUSED(patch_send("2"), "print on different ranks");
}

TEST_CASE(
    "a collective is split alone only where all ranks are shown to run its loop equally often") {
  const auto patch_split = [](const std::string& count) {
    return patch_main_body("split-collective",
                           "\n" + count +
                               "\nfor (int i = 0; i < count; i++) {\nMPI_Allreduce(edge, other, N, "
                               "MPI_DOUBLE, MPI_SUM, WORLD);\nsmooth(inner);\n}\n"
                               "MPI_Allreduce(inner, other, N, MPI_DOUBLE, MPI_SUM, WORLD);\n",
                           "MPI_Allreduce(edge",
                           "static int share(int k) { if (k > 1) return 2; return 3; }");
  };
  CHECK_PATCHED(patch_split("int count = share(n) * size;"));
  CHECK_PATCHED(
      patch_split("int count; MPI_Allreduce(&rank, &count, 1, MPI_INT, MPI_MAX, WORLD);"));
  for (const char* count :
       {"int count = share(rank);", "int count = 2; if (rank) count++;", "int count = rand();",
        "int count = 2; MPI_Recv(&count, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);",
        "int count = 0; while (count < n) { if (rank) break; count++; }"}) {
    CAPTURE(count);
    CHECK_REFUSED(patch_split(count), "may meet this call");
  }
}

TEST_CASE("an array of requests is never given a length below one") {
  CHECK(
      patch_main_body(
          "overlap-sends",
          "\nfor (int to = 0; to < rank - 2; to++) MPI_Send(edge, N, MPI_DOUBLE, to, 0, WORLD);\n",
          "MPI_Send")
          .contains("edge_requests[rank - 2 > 0 ? rank - 2 + 1 : 1];"));
}
