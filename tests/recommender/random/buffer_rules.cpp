// The buffers of the random programs, and the direct and indirect ways to access them.
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "tests/recommender/random/rules.h"

namespace kappa::recommender::random_programs {
namespace {

using enum Dialect;

/// Expressions and statements that may all refer to the same memory.
struct BufferFamily {
  Productions pointers;
  Productions statements;
  Productions messages;  // in addition to those made of `pointers`
  Dialect min_dialect = c;
  bool needs_mpi = false;
};

// clang-format off
const std::vector<BufferFamily> plain_families{{{{"array_a"}}}, {{{"array_b"}}}, {{{"array_c"}}}};

const std::vector<BufferFamily> indirect_families{
    // Array sections, and index arithmetic that wraps around.
    {.pointers = {{"rows"}, {"rows"}, {"(rows + n)"}, {"(rows + n + 1)"}, {"(&rows[2 * n])"}},
     .statements = {
         {"for (int i = `n@n - 1@2 * n`; i `<@<=` 3 * n; i++) rows[i] += step + 1;"},
         {"for (int i = `n@2 * n`; i >= `0@n`; i--) rows[i] += i + 1;"},
         {"set_boundary(rows, 4 * n);"},
         {"for (unsigned i = 0; i < 4u * n; i++) if (i - 1 >= 4u * n - 2) rows[i] += 5;"},
         {"for (unsigned i = n; i-- > 0;) rows[i] += 2;"},
         {"{\nunsigned offset = -1;\nrows[offset + n] += 3;\n}"},
         {"rows[(unsigned char)(256 * n + step)] += 4;"},
         {"for (int i = 2 * n; i < 3 * n; i++) { rows[i % (2 * n)] += 6; }"},
         {"for (int i = 2 * n, pass = 0; i < 3 * n; i++) { rows[i] += 7; if (pass++ == 0) i = 0; }"},
         {"update_array(rows + ROW_INDEX * n, n);"}},
     .messages = {{"rows + 2 * n, 1, backward_type"}, {"rows, 1, column_type"}, {"rows, n, padded_type"}}},
    {.pointers = {{"global_array"}}, .statements = {{"update_global(n);"}}},
    {.pointers = {{"static_array"}, {"(static_array + 1)"}},
     .statements = {{"static_array[`0@1@n`]++;"}, {"update_default(n);", cpp}}},
    {.pointers = {{"current"}, {"next"}},
     .statements = {{"{\nunsigned *swapped = current;\ncurrent = next;\nnext = swapped;\n}"},
                    {"mix_arrays(next, current, n);"}}},
    // Messages that reach past the member that they start in.
    {.pointers = {{"((unsigned *)particles)"}},
     .statements = {{"accelerate_particles(particles, n);"}, {"move_particles(particles, n);"},
                    {"particles[`0@1`].`position@velocity`[1] += 2;"}},
     .messages = {{"particles[0].position, n, MPI_UNSIGNED"}, {"particles->position, 1, row_type"},
                  {"&particles[0].`position@velocity`[1], 1, column_type"},
                  {"&particles[0].position[1], n, padded_type"}}},
    // Library calls that keep a pointer, write through an argument or return an alias.
    {.pointers = {{"words"}},
     .statements = {{"strtok(NULL, \" \");"}, {"total += strtok(NULL, \"a\") != NULL;"},
                    {"memcpy(words, \"a b c d e f g h\", 16);\nstrtok((char *)words, \" \");"}}},
    {.pointers = {{"library_data"}},
     .statements = {{"total += rand_r(library_data + 1);"},
                    {"sscanf(\"77\", \"%u\", &library_data[step]);"},
                    {"snprintf((char *)library_data, 8, \"%d\", step);"},
                    {"qsort(library_data, 4, sizeof(unsigned), compare_values);"},
                    {"memset(library_data, step, 16);"},
                    {"*strchr((char *)library_data, 0) += (char *)library_data + 4 * n > strchr((char *)library_data, 0);"},
                    {"{\nchar *end;\nstrtol((char *)library_data, &end, 10);\n*end += end < (char *)(library_data + n);\n}"}}},
    // Addresses that escape.
    {.pointers = {{"escaped"}, {"escaped"}, {"escaped"}, {"escaped"}, {"saved_pointer"}, {"holder.values"},
                  {"holder_copy.values"}, {"((unsigned *)integer_address)"}, {"overlay.typed"},
                  {"pointer_table[n > 0]"}},
     .statements = {{"update_saved(n);"}, {"update_remembered(n);"}, {"update_variadic(n, escaped);"},
                    {"update_array(holder_copy.values, n);"}, {"++*(unsigned *)integer_address;"},
                    {"{\n__attribute__((cleanup(increment_target))) unsigned *scoped = escaped;\n}"}}},
    {.pointers = {{"absolute"}},
     .statements = {{"{\nint position = 0;\nMPI_Unpack(blocks, 4 * n, &position, MPI_BOTTOM, 1, absolute_type, $world);\n}"},
                    {"{\nint position = 0;\nMPI_Pack(MPI_BOTTOM, 1, absolute_type, blocks, 4 * n, &position, $world);\n}"}},
     .messages = {{"MPI_BOTTOM, 1, absolute_type"}},
     .needs_mpi = true},
    {.pointers = {{"field.cells"}, {"field.cells"}, {"field.inner"}},
     .statements = {{"field.relax(n);"}, {"field.inner[1] += 2;"}},
     .min_dialect = cpp},
    {.pointers = {{"viewed"}, {"viewed"}, {"view.get_values()"}, {"(&view[0])"}},
     .statements = {{"for (int i = 0; i < n; i++) view[i] += i;"}, {"{\nScopeGuard guard{viewed[1]};\n}"},
                    {"ScopeGuard{view[2]};"}, {"kernel.apply(viewed, n);"}, {"View{viewed}[1]++;"}},
     .min_dialect = cpp},
    {.pointers = {{"captured"}, {"captured"}, {"get_captured()"}, {"captured_reference"}},
     .statements = {{"update_captured();"}, {"for_indices(n, [`&@=`](int i) { captured[i] += i; });"},
                    {"[`&@=`] { captured[1]++; }();"}},
     .min_dialect = cpp},
    {.pointers = {{"numbers.data()"}, {"(&numbers[0])"}, {"other_numbers.data()"}},
     .statements = {{"for (unsigned &value : numbers) value += 3;"}, {"numbers.swap(other_numbers);"},
                    {"numbers = other_numbers;"}, {"numbers.assign(n, step);"}, {"numbers.back()++;"},
                    {"std::reverse(numbers.begin(), numbers.end());"},
                    {"std::transform(numbers.begin(), numbers.end(), other_numbers.begin(), [step](unsigned value) { return value + step; });"}},
     .min_dialect = cpp_library},
    {.pointers = {{"listed"}, {"listed"}, {"listed"}, {"emplaced[0]"}, {"pushed.front()"}},
     .statements = {{"for (unsigned *pointer : `emplaced@pushed@filled`) pointer[1]++;"},
                    {"std::for_each(emplaced.begin(), emplaced.end(), [](unsigned *pointer) { ++*pointer; });"}},
     .min_dialect = cpp_library},
};

// POINTER stands for a pointer of the family.
const Productions generic_statements{
    {"update_array(POINTER, n);"}, {"update_array(POINTER, n);"}, {"update_array(POINTER, n);"},
    {"total += hash_array(POINTER, n);"}, {"total += hash_array(POINTER, n);"},
    {"for (int i = 0; i < n; i++) POINTER[i] += i + step;"},
    {"if (step == 1) update_array(POINTER, n);"},
    {"for (int k = 0; k < 3; k++) { if (k == step) break; update_array(POINTER, n); }"},
    {"switch (step) { case 0: total++; break; default: POINTER[n - 1]++; }"},
    {"`UPDATE_ALL@UPDATE_ENDS`(POINTER);"},
    {"`update_callback(POINTER, n)@update_recursively(POINTER, 3)@clamp_array(POINTER, n)@total += ({ ++POINTER[2]; })`;"},
};
// clang-format on

std::vector<BufferFamily> choose_families(std::mt19937& random, Dialect dialect,
                                          Paradigm paradigm) {
  std::vector<BufferFamily> candidates = indirect_families;
  std::erase_if(candidates, [&](const BufferFamily& family) {
    return family.min_dialect > dialect || (family.needs_mpi && paradigm != Paradigm::mpi);
  });
  std::ranges::shuffle(candidates, random);
  // The first family uses the program's dialect.
  std::iter_swap(candidates.begin(),
                 std::ranges::find(candidates, dialect, &BufferFamily::min_dialect));
  std::vector<BufferFamily> families = plain_families;
  std::copy_n(candidates.begin(), 1 + random() % 2, families.begin());
  return families;
}

}  // namespace

void add_buffer_rules(Grammar& grammar, std::mt19937& random, Dialect dialect, Paradigm paradigm) {
  char family_index = '0';
  for (const BufferFamily& family : choose_families(random, dialect, paradigm)) {
    const std::string prefix{family_index++, '_'};
    const auto add_rule = [&](const std::string& name, Productions productions) {
      for (Production& production : productions)
        absl::StrReplaceAll({{"POINTER", "$" + prefix + "pointer"}, {"$K_", "$" + prefix}},
                            &production.text);
      grammar.add_rule(prefix + name, productions);
    };
    add_rule("pointer", family.pointers);
    add_rule("message",
             {{"POINTER, n, MPI_UNSIGNED"},
              {"POINTER, n, MPI_UNSIGNED"},
              {"`POINTER, n, MPI_UNSIGNED@POINTER, 1, row_type@ARRAY_MESSAGE(POINTER)`"}});
    add_rule("message", family.messages);
    add_rule("generic_statement", generic_statements);
    add_rule("own_statement", family.statements.empty() ? generic_statements : family.statements);
    add_rule("statement", {{"$K_generic_statement"}, {"$K_own_statement"}, {"$K_own_statement"}});
    add_rule("work", {{""}, {"$K_statement"}, {"$K_statement"}, {"$K_statement\n$K_statement"}});
  }
  grammar.add_rules({
      {"pointer", {{"$x_pointer"}}},
      {"message", {{"$x_message"}}},
      {"statement", Productions(8, {"$x_statement"})},
      {"work", {{""}, {"$statement"}, {"$statement"}, {"$statement\n$statement"}}},
  });
  grammar.add_rule("statement", {{"`mix_arrays($pointer, $pointer, n)@"
                                  "memmove($pointer, $pointer, n * sizeof(unsigned))`;"}});
}

}  // namespace kappa::recommender::random_programs
