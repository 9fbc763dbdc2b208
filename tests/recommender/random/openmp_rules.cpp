// Parallel regions. `$cost` sleeps in the iteration `slow_index`, so that another thread overtakes
// it wherever a barrier or a static schedule is missing. All sums are of integers, and so exact.
#include "tests/recommender/random/rules.h"

namespace kappa::recommender::random_programs {
namespace {

using enum Dialect;

// clang-format off
const Productions schedule_phases{
    {R"(#pragma omp parallel for $schedule
        $loop $x_pointer[i] += $cost + $y_pointer[n - 1 - i];)"},
    {R"(#pragma omp parallel for $schedule reduction(`+@^@max`:total)
        $loop if ($cost % 3 == 0) $x_pointer[i]++;)"},
    {R"(#pragma omp parallel for $schedule reduction(+:total)
        $loop total += $cost * $pointer[i];)"},
    // A private variable that is set in each iteration, or carried to the thread's next.
    {R"({
        unsigned state = step + 1;
        #pragma omp parallel for $static `firstprivate(state)@firstprivate(state) lastprivate(state)@default(firstprivate)`
        $loop {
        `state = i;@state = i;@if (i % 5 == 0) state = i;@state = state * 3 + 1;@rand_r(&state);@advance_state(&state);@ADD_TO(state, i);@`
        array_a[i] += $cost * state;
        }
        total += state;
        })"},
    {R"(#pragma omp parallel
        {
        unsigned state = `17@step@17 + omp_get_thread_num()`, scratch[2] = {1, 2}, *state_pointer = &state;
        char text[] = "a bb ccc dddd eeeee", *position = text;
        #pragma omp for $static
        $loop {
        `@@scratch[0] = scratch[1] = i;@scratch[i % 2] = i;@memcpy(scratch + i % 2, &i, 4);@memmove(scratch, scratch + 1, 4), scratch[1] = i;`
        $pointer[i] += $cost * `state@scratch[0]@rand_r(&state)@advance_state(state_pointer)@++*state_pointer@!strtok_r(NULL, " ", &position)@omp_get_thread_num()`;
        }
        })"},
    {R"(#pragma omp parallel
        {
        thread_state = `step@omp_get_thread_num()`;
        #pragma omp for $static
        $loop $pointer[i] += $cost * `thread_state@thread_state++@advance_state(&thread_state)`;
        })"},
    {R"(#pragma omp parallel
        {
        Counter counter;
        unsigned count = 0, &count_reference = count;
        auto advance_by_reference = [&] { return ++count; };
        auto advance_copy = [count]() mutable { return ++count; };
        auto scale = [step](int i) { return i * step; };
        #pragma omp for $static
        $loop $pointer[i] += $cost * `counter.advance()@advance_by_reference()@advance_copy()@++count_reference@scale(i)@counter.count`;
        })", cpp},
    {R"(#pragma omp parallel
        {
        std::vector<unsigned> history(1, 5);
        #pragma omp for $static
        $loop {
        `history.push_back(i)@history.resize(history.size() + 1)@history[0] += i@history.assign(2, i)`;
        $pointer[i] += $cost * (history.size() + history[0]);
        }
        })", cpp_library},
    // A partial sum for each thread.
    {R"(#pragma omp parallel
        {
        unsigned partial = 0;
        #pragma omp for $static `@nowait`
        $loop partial `+=@+=@^=@= 3 * partial +` $cost;
        #pragma omp critical
        total += `partial@partial@partial * partial`;
        })"},
    // The iterations of a chunk depend on each other.
    {R"(#pragma omp parallel for schedule(static, 4)
        $loop {
        unsigned previous = i % 4 ? $x_pointer#1[i - 1] : step;
        $x_pointer#1[i] = $cost + 3 * previous;
        })"},
    {R"(#pragma omp parallel for schedule(static, 4)
        $loop {
        unsigned value = $cost;
        $x_pointer#1[i / 4] = $x_pointer#1[i / 4] * 3 + value;
        })"},
    {R"(#pragma omp parallel for collapse(2) reduction(+:total)
        for (int i = 0; i < n; i++)
        for (int j = 0; j < `i@3`; j++) total += j == 0 ? $cost : i * j;)"},
    {R"(#pragma omp parallel for $schedule ordered
        $loop {
        unsigned value = $cost;
        #pragma omp ordered
        total = total * 3 + value;
        })"},
    // `nowait` relies on equal static schedules.
    {R"(#pragma omp parallel
        {
        #pragma omp for $static#1 nowait
        $loop $x_pointer#1[i] += $cost;
        #pragma omp for $static#1
        $loop $y_pointer[i] += $cost + `$x_pointer#1@$z_pointer`[i];
        })"},
};

// Each ends in a barrier, and has no race of its own.
const Productions worksharing_constructs{
    {"#pragma omp for $schedule\n$loop $pointer[i] += $cost;"},
    {"#pragma omp for $schedule\n$loop $pointer[n - 1 - i] += $cost;"},
    {"#pragma omp for $schedule\n$loop $x_pointer[i] += $cost + $y_pointer[n - 1 - i];"},
    {"#pragma omp for $schedule reduction(+:total)\n$loop total += $cost * $pointer[n - 1 - i];"},
    {"#pragma omp for $schedule\n$loop $pointer[i] += total + $cost;"},
    {"#pragma omp for $schedule lastprivate(total)\n$loop total = $cost + $pointer[i];"},
    {"#pragma omp single\n{\nusleep(200);\n$statement\n}"},
    {"#pragma omp single\n{\n$statement\n}"},
    {"#pragma omp sections\n{\n#pragma omp section\nusleep(200), update_array($x_pointer, n);\n"
     "#pragma omp section\nupdate_array($y_pointer, n);\n}"},
    {"update_in_team($pointer, n, slow_index);"},
    {"#pragma omp single\n{\n#pragma omp task\nusleep(200), update_array($pointer, n);\n}"},
    {"#pragma omp master\nusleep(200), update_array($x_pointer, n);\n"
     "#pragma omp for $schedule\n$loop $y_pointer[i] += $cost;"},
    {"#pragma omp for $schedule\n$loop [&] { $pointer[n - 1 - i] += $cost; }();", cpp},
};

const Productions barrier_phases{
    {"#pragma omp parallel\n{\n$construct\n$construct\n}"},
    {"#pragma omp parallel\n{\n$construct\n$construct\n$construct\n}"},
    {"#pragma omp parallel\nfor (int pass = 0; pass < 2; pass++) {\n$construct\n$construct\n}"},
    {"#pragma omp parallel\n{\n$construct\nif (step == 1) {\n$construct\n}\n$construct\n}"},
};

const Productions task_and_capture_phases{
    // The barrier completes the tasks.
    {R"(#pragma omp parallel reduction(+:total)
        {
        unsigned results[64] = {0};
        #pragma omp for $static
        $loop {
        #pragma omp task shared(results)
        results[i] = $cost;
        }
        total += hash_array(results, n);
        #pragma omp for $schedule
        $loop $pointer[i] += i;
        })"},
    {R"(#pragma omp parallel
        {
        unsigned value = 0;
        #pragma omp single copyprivate(value)
        usleep(200), value = step + 7;
        #pragma omp for $schedule
        $loop $pointer[i] += value;
        })"},
    {R"(run_two_phases(n, [`&@&@&, n`](int i) { $x_pointer[i] += $cost; },
        [&](int i) { $y_pointer[i] += `$x_pointer@$z_pointer`[n - 1 - i]; });)", cpp},
};

const Productions critical_phases{
    {R"(#pragma omp parallel for $schedule
        $loop {
        unsigned value = $cost;
        #pragma omp critical`@ (sums)`
        $update
        })"},
    {R"(#pragma omp parallel for $schedule
        $loop {
        unsigned value = $cost;
        if (i % 3 != 0)
        #pragma omp critical
        {
        $update
        }
        else
        $pointer[i] += 1;
        })"},
    // Other sections that hold the same lock. The slow one loses the updates that do not.
    {R"(#pragma omp parallel for $schedule
        $loop {
        unsigned value = $cost;
        `#pragma omp critical
        total += value;@#pragma omp critical
        shared_sum += value;@add_to_shared_sum(value);`
        if (i % 8 == 0) {
        #pragma omp critical
        `total -= i;@shared_sum++;@{ unsigned old = total; usleep(50); total = old + 1; }@{ unsigned old = shared_sum; usleep(50); shared_sum = old + 1; }`
        }
        })"},
    // The region reads the sum, or is cancelled, after the barrier.
    {R"(#pragma omp parallel
        {
        #pragma omp for $schedule
        $loop {
        #pragma omp critical
        total += i + 1;
        }
        `#pragma omp cancel parallel@$construct@$construct`
        })"},
    {R"({
        unsigned sum = 1, *sum_pointer = &sum;
        #pragma omp parallel `@shared(sum)@default(shared)`
        {
        #pragma omp for $schedule
        $loop {
        `@@#pragma omp task shared(sum)`
        #pragma omp critical
        `sum@sum@*sum_pointer` += $cost;
        }
        #pragma omp single
        total += `*sum_pointer@sum@1`;
        }
        total += sum;
        })"},
    // Updates of other types than their operands.
    {R"({
        `unsigned char@short@bool@double@long` narrow = 1;
        #pragma omp parallel for $schedule
        $loop {
        int value = $cost % 300;
        #pragma omp critical
        `narrow += value;@narrow = narrow + value;@if (value % 100 > narrow) narrow = value % 100;`
        }
        total += narrow;
        })"},
    {R"({
        unsigned sum = 0;
        auto add_value = [&](unsigned value) {
        #pragma omp critical
        sum += value;
        };
        #pragma omp parallel
        {
        #pragma omp for $schedule
        $loop {
        add_value($cost);
        #pragma omp critical
        sum += i;
        }
        #pragma omp single
        total += [&] { return `sum@1`; }();
        }
        total += sum;
        })", cpp},
};

// The result of each does not depend on the order of the iterations.
const Productions critical_updates{
    {"total += value;"}, {"total -= value;"}, {"total = total - value;"}, {"total *= value | 1;"},
    {"total ^= value;"}, {"total++;"}, {"total = value + total;"}, {"ADD_TO(total, value);"},
    {"if (value > total) total = value;"}, {"if (total > value) total = value;"},
    {"total = value > total ? value : total;"}, {"total += count_call();"},
    {"shared_sum += value;"}, {"blocks[value % 4] += i;"}, {"{ total += value; shared_sum++; }"},
    {"total += value, shared_sum++;"},
};
// clang-format on

}  // namespace

void add_openmp_rules(Grammar& grammar) {
  grammar.add_rules({
      {"loop", {{"for (int i = 0; i < n; i++)"}}},
      {"cost", {{"compute_cost(i, slow_index)"}}},
      {"static", {{"schedule(static)"}, {"schedule(static)"}, {"schedule(static, 3)"}}},
      {"schedule", {{""}, {"$static"}}},
      {"construct", worksharing_constructs},
      {"update", critical_updates},
  });
  for (const Productions* phases : {&schedule_phases, &barrier_phases, &barrier_phases,
                                    &task_and_capture_phases, &critical_phases})
    grammar.add_rule("phase", *phases);
}

}  // namespace kappa::recommender::random_programs
