// Communication phases for 2 to 4 ranks. Each phase receives all of its messages in the order in
// which they were sent, and does not rely on buffering.
#include "tests/recommender/random/rules.h"

namespace kappa::recommender::random_programs {
namespace {

using enum Dialect;

// clang-format off
const Productions point_to_point_phases{
    {R"(if (rank == 0) {
        $work
        `MPI_Send@MPI_Ssend`($message, 1, 1, $world);
        $work
        } else if (rank == 1) {
        $work
        MPI_Recv($message, 0, 1, $world, $ignore);
        $work
        })"},
    // Message order.
    {R"(if (rank == 0) {
        $work
        `send_array($pointer, n, $tag#1)@MPI_Send($message, 1, $tag#1, $world)`;
        $work
        `MPI_Send@MPI_Ssend`($message, 1, $tag#2, $world);
        $work
        } else if (rank == 1) {
        $work
        MPI_Recv($message, 0, `$tag#1@MPI_ANY_TAG`, $world, $ignore);
        `@$work`
        MPI_Recv($message, 0, `$tag#2@$tag#2@MPI_ANY_TAG`, $world, $ignore);
        $work
        })"},
    {R"(if (rank == 0) {
        $x_statement
        MPI_Send($x_message, 1, 1, $world);
        $work
        MPI_Send($y_message, 1, 2, $world);
        } else if (rank == 1) {
        receive_array($x_pointer, n`@, 1`);
        receive_array($y_pointer, n);
        })", cpp},
    // Statements that prepare the arguments, and a status that is read.
    {R"(if (rank == 0) {
        int count = n, tag = 1;
        $work
        `count -= step@tag += step@tag = $pointer[1] % 100@tag = total % 100@count = 1 + $pointer[0] % n`;
        $work
        MPI_Send($pointer, `count@count--`, MPI_UNSIGNED, 1, `tag@tag++`, $world);
        $work
        total += count + tag;
        } else if (rank == 1) {
        MPI_Status status;
        int count = 0;
        status.MPI_TAG = 0;
        $work
        MPI_Recv($pointer, n, MPI_UNSIGNED, 0, MPI_ANY_TAG, $world, &status);
        $work
        `total += status.MPI_TAG@MPI_Get_count(&status, MPI_UNSIGNED, &count)`;
        $work
        total += count;
        })"},
    // A pointer that changes between the two positions of a call.
    {R"({
        unsigned *alias = `$pointer@n > 5 ? $pointer : $pointer`;
        if (rank == 0) {
        update_array(alias, n);
        `@alias = $pointer;`
        $statement
        MPI_Send(alias, n, MPI_UNSIGNED, 1, 1, $world);
        alias = $pointer;
        update_array(alias, n);
        } else if (rank == 1) {
        MPI_Recv(alias, n, MPI_UNSIGNED, 0, 1, $world, $ignore);
        `@alias = $pointer;`
        $statement
        }
        })"},
    // Pipelines, with guards that must not be negated or joined as text.
    {R"($work
        if (rank > 0) MPI_Recv($message, rank - 1, 6, $world, $ignore);
        $work
        if (rank < size - 1) MPI_Send($message, rank + 1, 6, $world);
        $work)"},
    {R"({
        const int is_last = rank == size - 1, is_edge = IS_EDGE(rank);
        $statement
        if ($edge_condition) {
        total++;
        } else {
        MPI_Send($message, 0, 8, $world);
        }
        $work
        if (rank == 0)
        for (int peer = 1; peer < size - 1; peer++) MPI_Recv($message, peer, 8, $world, $ignore);
        })"},
    {R"($statement
        if (rank < 2)
        if (rank == 0)
        `MPI_Send($message, 1, 7, $world)@SEND_ARRAY($pointer, 1)`;
        else
        MPI_Recv($message, 0, 7, $world, $ignore);
        else
        total += 11;
        $statement)"},
    // Control flow that leaves before the end of the block.
    {R"(if (rank == 0) {
        do {
        $work
        if (step == $step_index#1) break;
        $work
        MPI_Send($message, 1, 1, $world);
        $work
        if (step == $step_index) `break@continue`;
        $work
        } while (0);
        } else if (rank == 1 && step != $step_index#1) {
        MPI_Recv($message, 0, 1, $world, $ignore);
        $work
        })"},
    {R"(try {
        $work
        `@throw_if_odd(step);`
        if (rank == 0) MPI_Send($message, 1, 1, $world);
        if (rank == 1) MPI_Recv($message, 0, 1, $world, $ignore);
        $work
        throw_if_odd(step + n);
        $work
        } catch (int) {
        $statement
        })", cpp},
    {R"({
        auto exchange = [&](unsigned *out, unsigned *in) {
        $work
        if (rank == 0) MPI_Send(out, n, MPI_UNSIGNED, 1, 1, $world);
        if (rank == 1) MPI_Recv(in, n, MPI_UNSIGNED, 0, 1, $world, $ignore);
        $work
        };
        exchange($pointer, $pointer);
        `@exchange($pointer, $pointer);`
        })", cpp},
    // A return code: the message of step 1 is truncated.
    {R"(if (rank == 0) {
        MPI_Send($pointer, step == 1 ? 4 : 2, MPI_UNSIGNED, 1, 9, $world);
        } else if (rank == 1) {
        unsigned header[2];
        int code = 0;
        $work
        `code = @code |= @code = !!`MPI_Recv(header, 2, MPI_UNSIGNED, 0, 9, $world, $ignore);
        $statement
        if (code != MPI_SUCCESS) error_count++;
        })"},
};

const Productions multiple_message_phases{
    {R"(if (rank == 0) {
        MPI_Send($x_message, 1, 1, $world);
        MPI_Send(`$y_message@$message`, 1, 2, $world);
        } else if (rank == 1) {
        MPI_Recv($x_message, 0, 1, $world, $ignore);
        MPI_Recv(`$y_message@$y_message@$message`, 0, 2, $world, $ignore);
        })"},
    {R"(if (rank == 0) {
        for (int peer = 1; peer < size; peer++) {
        `@update_array($block#1, n);@$statement`
        MPI_Send($block#1, n, MPI_UNSIGNED, peer, 3, $world);
        `@@$statement`
        }
        $work
        } else {
        MPI_Recv($message, 0, 3, $world, $ignore);
        })"},
    {R"(if (rank == 0) {
        for (int peer = 1; peer < size; peer++) {
        MPI_Recv($block#1, n, MPI_UNSIGNED, peer, 3, $world, $ignore);
        `@@$statement@total += hash_array($block#1, n);`
        }
        $work
        } else {
        MPI_Send($message, 0, 3, $world);
        })"},
    // Trip counts that depend on the rank, and can be negative.
    {R"(for (int peer = 0; peer < rank - $gap#1; peer++) MPI_Send($message, peer, 10, $world);
        $work
        for (int peer = rank + $gap#1 + 1; peer < size; peer++) MPI_Recv($block, n, MPI_UNSIGNED, peer, 10, $world, $ignore);)"},
};

const Productions nonblocking_phases{
    {R"($work
        MPI_Sendrecv($x_message, $next, 4, $y_message, $previous, 4, $world, $ignore);
        $work)"},
    {R"({
        MPI_Request requests[2];
        $work
        MPI_Irecv($x_message, $previous, 5, $world, &requests[0]);
        `@$y_work`
        MPI_Isend($y_message, $next, 5, $world, `&requests[1]@requests + 1`);
        `@$z_work`
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        $statement
        $work
        })"},
    {R"({
        MPI_Request requests[2];
        MPI_Irecv($x_message, $previous, 5, $world, &requests[step % 2]);
        MPI_Isend($y_message, $next, 5, $world, &requests[1 - step % 2]);
        `@{ MPI_Request first = requests[0]; requests[0] = requests[1]; requests[1] = first; }`
        MPI_Wait(&requests[0], $ignore);
        $z_work
        MPI_Wait(&requests[1], $ignore);
        $statement
        })"},
    {R"(start_halo($x_pointer, n, $previous);
        $y_work
        MPI_Send($y_message, $next, 5, $world);
        MPI_Wait(&halo_request, $ignore);
        $statement)"},
    // Double buffering: each wait completes the send of the previous iteration.
    {R"(if (rank == 0) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        unsigned *front = $x_pointer, *back = $y_pointer;
        for (int k = 0; k < 3; k++) {
        MPI_Isend(front, n, MPI_UNSIGNED, 1, 11, $world, &requests[k % 2]);
        MPI_Wait(&requests[`(k + 1) % 2@1 - k % 2`], $ignore);
        $z_work
        update_array(back, n);
        unsigned *swapped = front;
        front = back;
        back = swapped;
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        } else if (rank == 1) {
        for (int k = 0; k < 3; k++) {
        MPI_Recv($x_pointer#1, n, MPI_UNSIGNED, 0, 11, $world, $ignore);
        total += hash_array($x_pointer#1, n);
        }
        })"},
};

const Productions collective_phases{
    {R"(`MPI_Allreduce(MPI_IN_PLACE, $pointer, n, MPI_UNSIGNED, MPI_SUM, $world)@MPI_Allreduce($x_pointer, $y_pointer, n, MPI_UNSIGNED, MPI_MAX, $world)@MPI_Bcast($message, 1, $world)@MPI_Allgather($x_pointer, 1, MPI_UNSIGNED, $y_pointer, 1, MPI_UNSIGNED, $world)@MPI_Barrier($world)`;
        $statement
        $work)"},
    {R"(if (rank == 0) {
        MPI_Reduce($x_pointer, $y_pointer, n, MPI_UNSIGNED, MPI_SUM, 0, $world);  $same_instance
        $work
        } else {
        MPI_Reduce($pointer, NULL, n, MPI_UNSIGNED, MPI_SUM, 0, $world);  $same_instance
        $work
        })"},
    // Ranks with fewer items take part in the last instances from another call.
    {R"({
        int items = size + n % 3, local_count = items / size;
        `local_count = count_local_items(items, rank, size)@if (rank < items % size) local_count++@for (int r = rank; r < items % size; r += size) local_count++@local_count += first_value < items % size`;
        for (int i = 0; i < local_count; i++) {
        MPI_Allreduce($x_pointer, $y_pointer, n, MPI_UNSIGNED, MPI_SUM, $world);
        $z_statement
        }
        for (int i = local_count; i < (items + size - 1) / size; i++)
        MPI_Allreduce($x_pointer, $y_pointer, n, MPI_UNSIGNED, MPI_SUM, $world);
        })"},
};

// A message or a call orders something other than its own buffer.
const Productions ordering_phases{
    // The reply shows that the send with the freed request is complete.
    {R"(if (rank == 0) {
        MPI_Request request;
        MPI_Isend($x_message, 1, 12, $world, &request);
        MPI_Request_free(&request);
        MPI_Recv($y_message, 1, 13, $world, $ignore);
        $z_work
        $x_statement
        } else if (rank == 1) {
        usleep(300);
        MPI_Recv($x_message, 0, 12, $world, $ignore);
        MPI_Send($y_message, 0, 13, $world);
        })"},
    // The token keeps rank 2's message from matching the first wildcard receive.
    {R"(if (size > 2) {
        int token = 0;
        if (rank == 0) {
        MPI_Recv($x_message, MPI_ANY_SOURCE, 14, $world, $ignore);
        MPI_Send(&token, 1, MPI_INT, 2, 15, $world);
        MPI_Recv($y_message, MPI_ANY_SOURCE, 14, $world, $ignore);
        } else if (rank == 1) {
        usleep(300);
        MPI_Send($message, 0, 14, $world);
        } else if (rank == 2) {
        $work
        MPI_Recv(&token, 1, MPI_INT, 0, 15, $world, $ignore);
        MPI_Send($message, 0, 14, $world);
        }
        MPI_Barrier($world);
        })"},
    {R"(if (rank == 0) {
        write_file(total + step + n);
        $work
        MPI_Send($message, 1, 16, $world);
        } else if (rank == 1) {
        MPI_Recv($message, 0, 16, $world, $ignore);
        $work
        total += read_file();
        }
        MPI_Barrier($world);)"},
    {R"(if (rank == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, update_in_thread, $x_pointer);
        $y_statement
        pthread_join(thread, NULL);
        MPI_Send($message, 1, 17, $world);
        } else if (rank == 1) {
        MPI_Recv($message, 0, 17, $world, $ignore);
        })"},
};
// clang-format on

}  // namespace

void add_mpi_rules(Grammar& grammar) {
  grammar.add_rules({
      {"world", {{"MPI_COMM_WORLD"}}},
      {"ignore", {{"MPI_STATUS_IGNORE"}}},
      {"next", {{"(rank + 1) % size"}, {"rank == size - 1 ? 0 : rank + 1"}}},
      {"previous", {{"(rank + size - 1) % size"}}},
      {"tag", {{"1"}, {"2"}}},
      {"gap", {{"0"}, {"1"}, {"2"}}},
      {"step_index", {{"0"}, {"1"}}},
      {"same_instance", {{same_instance_comment}}},
      {"block", {{"blocks + peer * n"}, {"&blocks[n * peer]"}, {"blocks + peer"}, {"$pointer"}}},
      {"edge_condition",
       {{"rank == 0 || is_last"},
        {"IS_EDGE(rank)"},
        {"rank == 0 ? 1 : is_last"},
        {"(rank == 0) | is_last"},
        {"!rank || is_last"},
        {"is_edge"},
        {"rank == 0 or is_last", cpp}}},
      {"statement",
       {{"`if (rank == 1) update_array($pointer, n);@"
         "#pragma omp parallel for num_threads(2)\n"
         "for (int i = 0; i < n; i++) $pointer[i] += i;`"}}},
  });
  for (const Productions* phases :
       {&point_to_point_phases, &multiple_message_phases, &multiple_message_phases,
        &nonblocking_phases, &collective_phases, &collective_phases, &ordering_phases})
    grammar.add_rule("phase", *phases);
}

}  // namespace kappa::recommender::random_programs
