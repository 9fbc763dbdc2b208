#include "tests/recommender/random/declarations.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace kappa::recommender::random_programs {
namespace {

Declaration declare_array(const std::string& name, const std::string& length = "n") {
  return {name, "",
          "unsigned *" + name + " = create_array(" + length + ", first_value + " +
              std::to_string(name.size() * name.back()) + ");",
          "total = total * 3 + hash_array(" + name + ", " + length + ");\nfree(" + name + ");"};
}

Declaration declare_datatype(const std::string& name, const std::string& construction) {
  return {name, "",
          "MPI_Datatype " + name + ";\n" + construction + "\nMPI_Type_commit(&" + name + ");",
          "MPI_Type_free(&" + name + ");"};
}

// An entry may use only the entries above it.
// clang-format off
const std::vector<Declaration> declarations{
    {"MPI_Init", "#include <mpi.h>"},
    {"omp_get_thread_num omp_get_num_threads", "#include <omp.h>"},
    {"printf", "#include <stdio.h>"},
    {"atoi", "#include <stdlib.h>"},
    {"memcpy memmove memset strtok strtok_r strchr", "#include <string.h>"},
    {"usleep", "#include <unistd.h>"},
    {"uintptr_t", "#include <stdint.h>"},
    {"va_list", "#include <stdarg.h>"},
    {"pthread_t", "#include <pthread.h>"},
    {"vector", "#include <vector>"},
    {"for_each transform reverse", "#include <algorithm>"},

    {"UPDATE_ALL", "#define UPDATE_ALL(v) for (int k = 0; k < n; k++) (v)[k] += k + 1"},
    {"UPDATE_ENDS", "#define UPDATE_ENDS(v) (v)[0]++; (v)[n - 1] += 2"},
    {"IS_EDGE", "#define IS_EDGE(r) r == 0 || r == size - 1"},
    {"SEND_ARRAY", "#define SEND_ARRAY(v, peer) MPI_Send(v, n, MPI_UNSIGNED, peer, 7, MPI_COMM_WORLD)"},
    {"ARRAY_MESSAGE", "#define ARRAY_MESSAGE(v) v, n, MPI_UNSIGNED"},
    {"ADD_TO", "#define ADD_TO(sum, value) sum += value"},
    // The programs are built with -DROW_INDEX=0 -DCLAMP, which Kappa is not told.
    {"ROW_INDEX", "#ifndef ROW_INDEX\n#define ROW_INDEX 3\n#endif"},
    {"clamp_array", "#ifdef CLAMP\n"
     "static void clamp_array(unsigned *v, int n) { for (int i = 0; i < n; i++) v[i] = v[i] % 1000 + 1; }\n"
     "#else\nstatic void clamp_array(unsigned *v, int n) { (void)v, (void)n; }\n#endif"},

    {"create_array", "static unsigned *create_array(int n, int first) {\n"
     "unsigned *v = (unsigned *)calloc(n + 1, sizeof *v);\n"
     "for (int i = 0; i < n; i++) v[i] = first + 7 * i;\nreturn v;\n}"},
    {"hash_array", "static unsigned hash_array(const unsigned *v, int n) { unsigned s = 0; for (int i = 0; i < n; i++) s = s * 31 + v[i]; return s; }"},
    {"update_array", "static void update_array(unsigned *v, int n) { for (int i = 0; i < n; i++) v[i] = v[i] * 5 + 1; }"},
    {"update_recursively", "static void update_recursively(unsigned *v, int depth) { *v += 3; if (depth > 0) update_recursively(v + 1, depth - 1); }"},
    {"mix_arrays", "static void mix_arrays(unsigned *to, const unsigned *from, int n) { for (int i = 0; i < n; i++) to[i] = to[i] * 3 + from[i] + i; }"},
    {"set_boundary", "static void set_boundary(unsigned *v, size_t n) { for (size_t i = 0; i < n; i++) if (i - 1 >= n - 2) v[i] += 5; }"},
    {"compare_values", "static int compare_values(const void *a, const void *b) { return (*(const unsigned *)a < *(const unsigned *)b) - (*(const unsigned *)a > *(const unsigned *)b); }"},
    {"update_variadic", "static void update_variadic(int n, ...) { va_list list; va_start(list, n); update_array(va_arg(list, unsigned *), n); va_end(list); }"},
    {"update_previous", "static void update_previous(unsigned *next, int n) { static unsigned *previous; if (next) previous = next; else update_array(previous, n); }"},
    {"increment_target", "static void increment_target(unsigned **pointer) { ++**pointer; }"},
    {"update_in_thread", "static void *update_in_thread(void *v) { usleep(300); update_array((unsigned *)v, 4); return NULL; }"},
    {"compute_cost", "static unsigned compute_cost(int i, int slow_index) {\nunsigned s = i + 1;\n"
     "if (i == slow_index) usleep(400);\nfor (int k = 0; k < i; k++) s = s * 3 + k;\nreturn s;\n}"},
    {"advance_state", "static unsigned advance_state(unsigned *state) { return *state = *state * 1103515245u + 12345u; }"},
    {"update_callback", "", "void (*update_callback)(unsigned *, int) = update_array;"},

    declare_array("array_a"), declare_array("array_b"), declare_array("array_c"),
    declare_array("rows", "4 * n"), declare_array("blocks", "4 * n"),
    declare_array("current"), declare_array("next"),
    declare_array("library_data"), declare_array("escaped"), declare_array("viewed"),
    declare_array("captured"), declare_array("listed"), declare_array("absolute"),
    {"global_array update_global", "static unsigned *global_array;\nstatic void update_global(int n) { update_array(global_array, n); }",
     "global_array = create_array(n, first_value + 60);", "total += hash_array(global_array, n);\nfree(global_array);"},
    {"static_array", "static unsigned static_array[2048];", "for (int i = 0; i < n + 1; i++) static_array[i] = first_value + i;", "total += hash_array(static_array, n + 1);"},
    {"words strtok", "", "unsigned *words = create_array(n, 0);\nfor (int i = 0; i < n; i++) words[i] = 0x20612061 + first_value;\nstrtok((char *)words, \" \");",
     "total += hash_array(words, n);\nfree(words);"},
    {"Particle particles", "struct Particle { unsigned position[2], velocity[2]; };",
     "struct Particle *particles = (struct Particle *)create_array(4 * n, first_value + 70);", "total += hash_array((unsigned *)particles, 4 * n);\nfree(particles);"},
    {"accelerate_particles", "static void accelerate_particles(struct Particle *p, int n) { for (int i = 0; i < n; i++) p[i].velocity[0] += 1; }"},
    {"move_particles", "static void move_particles(struct Particle *p, int n) { for (int i = 1; i < n; i++) p[i].position[1] += 1; }"},

    {"saved_pointer update_saved", "static unsigned *saved_pointer;\nstatic void update_saved(int n) { update_array(saved_pointer, n); }", "saved_pointer = escaped;"},
    {"Holder holder", "struct Holder { int length; unsigned *values; };", "struct Holder holder = {n, escaped};"},
    {"holder_copy", "", "struct Holder holder_copy;\nmemcpy(&holder_copy, &holder, sizeof holder);"},
    {"integer_address", "", "uintptr_t integer_address = (uintptr_t)escaped;"},
    {"overlay", "", "union { void *untyped; unsigned *typed; } overlay;\noverlay.untyped = escaped;"},
    {"pointer_table", "", "unsigned *pointer_table[2] = {NULL, escaped};"},
    {"update_remembered", "static void update_remembered(int n) { update_previous(NULL, n); }", "update_previous(escaped, n);"},

    {"Field field", "struct Field {\nunsigned cells[2048];\nunsigned *inner = cells + 1;\nvoid relax(int n) { update_array(inner, n); }\n};",
     "Field field{};\nfor (int i = 0; i < n; i++) field.cells[i] = first_value + i;", "total += hash_array(field.cells, n + 1);"},
    {"update_default", "static void update_default(int n, unsigned *v = static_array) { update_array(v, n); }"},
    {"View view", "class View {\npublic:\nexplicit View(unsigned *values) : values_{values} {}\n"
     "unsigned &operator[](int i) const { return values_[i]; }\nunsigned *get_values() const { return values_; }\nprivate:\nunsigned *values_;\n};", "View view{viewed};"},
    {"ScopeGuard", "struct ScopeGuard {\nunsigned &value;\n~ScopeGuard() { value += 9; }\n};"},
    {"Kernel DerivedKernel kernel", "struct Kernel {\nvirtual void apply(unsigned *, int) {}\n};\n"
     "struct DerivedKernel : Kernel {\nvoid apply(unsigned *v, int n) override { update_array(v, n); }\n};", "DerivedKernel derived_kernel;\nKernel &kernel = derived_kernel;"},
    {"for_indices", "template <class Body>\nstatic void for_indices(int n, Body body) { for (int i = 0; i < n; i++) body(i); }"},
    {"update_captured", "", "auto update_captured = [&] { update_array(captured, n); };"},
    {"get_captured", "", "auto get_captured = [pointer = captured] { return pointer; };"},
    {"captured_reference", "", "unsigned *&captured_reference = captured;"},
    {"throw_if_odd", "static void throw_if_odd(int value) { if (value % 2) throw value; }"},
    {"numbers", "", "std::vector<unsigned> numbers(n, first_value + 3);", "total += hash_array(numbers.data(), n);"},
    {"other_numbers", "", "std::vector<unsigned> other_numbers(n, first_value + 4);", "total += 3 * hash_array(other_numbers.data(), n);"},
    {"emplaced", "", "std::vector<unsigned *> emplaced;\nemplaced.emplace_back(listed);"},
    {"pushed", "", "std::vector<unsigned *> pushed;\npushed.push_back(listed);"},
    {"filled", "", "std::vector<unsigned *> filled(2, listed);"},

    declare_datatype("row_type", "MPI_Type_contiguous(n, MPI_UNSIGNED, &row_type);"),
    declare_datatype("column_type", "MPI_Type_vector(n, 1, 4, MPI_UNSIGNED, &column_type);"),
    declare_datatype("padded_type", "MPI_Type_create_resized(MPI_UNSIGNED, 0, 16, &padded_type);"),
    declare_datatype("backward_type", "int backward_offset = -n;\nMPI_Type_create_indexed_block(1, n, &backward_offset, MPI_UNSIGNED, &backward_type);"),
    declare_datatype("absolute_type", "MPI_Aint address;\nMPI_Get_address(absolute, &address);\nMPI_Type_create_hindexed_block(1, n, &address, MPI_UNSIGNED, &absolute_type);"),
    {"send_array", "static void send_array(unsigned *v, int n, int tag) {\nMPI_Send(v, n, MPI_UNSIGNED, 1, tag, MPI_COMM_WORLD);\n}"},
    {"receive_array", "static void receive_array(unsigned *v, int n, int tag = MPI_ANY_TAG) {\nMPI_Recv(v, n, MPI_UNSIGNED, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);\n}"},
    {"halo_request start_halo", "static MPI_Request halo_request;\nstatic void start_halo(unsigned *v, int n, int source) {\n"
     "MPI_Irecv(v, n, MPI_UNSIGNED, source, 5, MPI_COMM_WORLD, &halo_request);\n}"},
    {"count_local_items", "static int count_local_items(int items, int rank, int size) {\nint count = items / size;\nif (rank < items % size) count++;\nreturn count;\n}"},
    {"error_count", "", "int error_count = 0;\nMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);",
     "total += error_count;\nMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);"},
    {"write_file", "static void write_file(unsigned value) { usleep(300); FILE *file = fopen(\"value.txt\", \"w\"); fprintf(file, \"%u\", value); fclose(file); }"},
    {"read_file", "static unsigned read_file(void) { unsigned value = 0; FILE *file = fopen(\"value.txt\", \"r\"); if (file) fscanf(file, \"%u\", &value), fclose(file); return value; }"},

    {"thread_state", "static unsigned thread_state;\n#pragma omp threadprivate(thread_state)"},
    {"shared_sum", "static unsigned shared_sum;", "shared_sum = 1;", "total += shared_sum;"},
    {"add_to_shared_sum", "static void add_to_shared_sum(unsigned value) {\n#pragma omp critical\nshared_sum += value;\n}"},
    {"call_count count_call", "static unsigned call_count;\nstatic unsigned count_call(void) { unsigned old = call_count; usleep(20); return call_count = old + 1; }", "call_count = 0;"},
    {"update_in_team", "static void update_in_team(unsigned *v, int n, int slow_index) {\n#pragma omp for schedule(static)\nfor (int i = 0; i < n; i++) v[i] += compute_cost(i, slow_index);\n}"},
    {"Counter", "struct Counter {\nunsigned count = 0;\nunsigned advance() { return ++count; }\n};"},
    {"run_two_phases", "template <class First, class Second>\nstatic void run_two_phases(int n, First first, Second second) {\n#pragma omp parallel\n{\n"
     "#pragma omp for\nfor (int i = 0; i < n; i++) first(i);\n#pragma omp for nowait\nfor (int i = 0; i < n; i++) second(i);\n}\n}"},
};
// clang-format on

void add_identifiers(const std::string& text, std::set<std::string>& identifiers) {
  std::string spaced = text;
  std::ranges::replace_if(
      spaced, [](char character) { return character != '_' && !absl::ascii_isalnum(character); },
      ' ');
  for (const auto word : absl::StrSplit(spaced, ' ', absl::SkipEmpty())) identifiers.emplace(word);
}

}  // namespace

std::vector<Declaration> find_declarations(const std::string& text) {
  std::set<std::string> identifiers;
  add_identifiers(text, identifiers);
  std::vector<Declaration> needed;
  for (const Declaration& declaration : std::views::reverse(declarations)) {
    const std::vector<std::string> names = absl::StrSplit(declaration.names, ' ');
    if (std::ranges::none_of(names, [&](const auto& name) { return identifiers.contains(name); }))
      continue;
    add_identifiers(declaration.file_scope + " " + declaration.setup + " " + declaration.teardown,
                    identifiers);
    needed.push_back(declaration);
  }
  std::ranges::reverse(needed);
  return needed;
}

}  // namespace kappa::recommender::random_programs
