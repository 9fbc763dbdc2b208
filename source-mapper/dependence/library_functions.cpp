#include "source-mapper/dependence/library_functions.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

namespace kappa::source_mapper {
namespace {

constexpr std::uint32_t reads_input = input_output | varies_by_process;
constexpr std::uint32_t writes_output = input_output | prints;
constexpr std::uint32_t changes_file_system = input_output | changes_files | varies_by_process;
constexpr std::uint32_t stateful = uses_library_state | varies_by_process;
constexpr std::uint32_t may_throw = may_throw_bad_alloc | exits_nonlocally;

class FunctionTable {
 public:
  FunctionTable() {
    add_memory_and_strings();
    add_mathematics();
    add_files();
    add_processes_and_threads();
    add_containers();
    add_algorithms();
    add_streams();
    add_values();
  }

  const LibraryFunction* find_function(const std::string& qualified_name) const {
    const auto entry = functions_.find(qualified_name);
    return entry != functions_.end() ? &entry->second : nullptr;
  }

 private:
  using enum LibraryFunction::Aliasing;

  static std::vector<std::string> split_words(const std::string& words) {
    return absl::StrSplit(words, ' ');
  }

  // A C function is also in std, and is also a built-in function.
  void add_c_functions(const std::string& names, const LibraryFunction& function) {
    for (const std::string& name : split_words(names)) {
      for (const char* prefix : {"", "std::", "__builtin_"}) functions_[prefix + name] = function;
    }
  }

  // Adds each of `names` to each of `scopes`; both are space-separated. "new" and "delete" denote
  // the constructor and the destructor.
  void add_members(const std::string& scopes, const std::string& names,
                   const LibraryFunction& function) {
    for (const std::string& scope : split_words(scopes)) {
      const std::string type = scope.substr(scope.rfind(':') + 1);
      for (std::string name : split_words(names)) {
        if (name == "new") name = type;
        if (name == "delete") name = "~" + type;
        if (name == "bool") name = "operator bool";
        functions_[absl::StrCat(scope, "::", name)] = function;
      }
    }
  }

  void add_memory_and_strings() {
    add_c_functions("malloc calloc aligned_alloc memalign valloc alloca _mm_malloc",
                    {0, allocates, "-"});
    add_c_functions("strdup strndup", {0, allocates, "r"});
    add_c_functions("realloc", {0, reallocates, "b"});
    add_c_functions("posix_memalign", {0, allocates_through_argument, "w-"});
    add_c_functions("free _mm_free", {0, none, "b"});
    add_c_functions("memcpy memmove", {computes, copies_bytes, "n"});
    add_c_functions("memset", {computes, returns_argument, "n"});
    add_c_functions("bzero", {computes, none, "b"});
    add_c_functions("memcmp", {0, none, "n"});
    add_c_functions(
        "strlen strnlen strcmp strncmp strcasecmp strncasecmp strspn strcspn atoi atol atoll atof",
        {0, none, "r"});
    add_c_functions("strchr strrchr strstr strpbrk", {0, returns_argument, "r"});
    add_c_functions("strcpy strncpy strcat strncat", {0, returns_argument, "wr"});
    add_c_functions("strtol strtoul strtoll strtoull strtod strtof strtold",
                    {0, end_pointer, "rw"});
    add_c_functions("strtok", {stateful, returns_argument, "kr"});
    add_c_functions("getopt getopt_long", {stateful | input_output, none, "k"});
    add_c_functions("sprintf", {0, none, "wf"});
    add_c_functions("snprintf", {0, none, "w-f"});
    add_c_functions("sscanf", {0, none, "rrw"});
    add_c_functions(
        "toupper tolower isalpha isdigit isspace isalnum isupper islower ispunct isprint", {});
    add_c_functions("__ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc", {0, returns_argument});
    add_c_functions("getenv", {varies_by_process, returns_argument, "r"});
    add_c_functions("strerror", {stateful, returns_argument});
    add_c_functions("__errno_location", {varies_by_process, thread_storage});
    add_c_functions("va_start va_end va_copy c23_va_start", {0, generic});
    add_c_functions("prefetch unreachable trap assume", {0, none, "-"});
    add_c_functions("assume_aligned", {0, returns_argument, "-"});
  }

  void add_mathematics() {
    for (const std::string& name : split_words(
             "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 "
             "expm1 log log2 log10 log1p pow sqrt cbrt hypot fabs floor ceil round lround llround "
             "trunc rint lrint nearbyint fmod remainder fmin fmax fdim fma copysign erf erfc "
             "tgamma "
             "ldexp frexp modf scalbn nextafter sincos inf huge_val nan cabs creal cimag conj cexp "
             "csqrt carg clog cpow j0 j1")) {
      add_c_functions(absl::StrCat(name, " ", name, "f ", name, "l"), {});
    }
    add_c_functions(
        "isnan isinf isfinite isnormal isinf_sign signbit abs labs llabs div ldiv difftime "
        "popcount popcountl popcountll clz clzl clzll ctz ctzl ctzll rand_r",
        {});
    add_c_functions("lgamma lgammaf lgammal", {uses_library_state});  // sets signgam
    // Only lcong48, which is not described, changes the multiplier that these functions share.
    add_c_functions("erand48 nrand48 jrand48", {});
    add_c_functions("rand srand random srandom drand48 srand48 lrand48 mrand48", {stateful});
    add_c_functions(
        "cblas_daxpy cblas_saxpy cblas_ddot cblas_sdot cblas_dnrm2 cblas_dasum cblas_dscal "
        "cblas_dcopy cblas_dswap cblas_idamax cblas_dgemv cblas_sgemv cblas_dger cblas_dgemm "
        "cblas_sgemm cblas_dsyrk cblas_dtrsm cblas_dtrsv",
        {computes, none, "b"});
    for (const char* width : {"_mm_", "_mm256_", "_mm512_"}) {
      for (const std::string& operation : split_words(
               "add sub mul div sqrt min max and or xor andnot hadd fmadd fmsub fnmadd set set1 "
               "setr setzero unpacklo unpackhi load loadu store storeu")) {
        for (const char* type : {"_pd", "_ps"})
          functions_[absl::StrCat(width, operation, type)] = {0, none, "b"};
      }
    }
  }

  void add_files() {
    add_c_functions("printf", {writes_output, none, "f"});
    add_c_functions("fprintf dprintf", {writes_output, none, "wf"});
    add_c_functions("puts fputs putc fputc putchar fflush perror", {writes_output});
    add_c_functions("fwrite write pwrite", {writes_output, none, "b"});
    add_c_functions("fread read pread", {reads_input, none, "b"});
    add_c_functions(
        "scanf fscanf fgetc getc getchar ungetc feof ferror clearerr fseek ftell rewind lseek "
        "fileno fclose close fsync stat fstat access",
        {reads_input});
    add_c_functions("fgets", {reads_input, returns_argument});
    add_c_functions("setbuf setvbuf", {input_output, none, "wk"});
    add_c_functions("fopen fopen64 freopen", {changes_file_system, returns_argument, "rrw"});
    add_c_functions("open open64 creat rename unlink mkdir rmdir link symlink truncate mkstemp",
                    {changes_file_system});
    functions_["remove"] = {changes_file_system};  // std::remove is also an algorithm
    add_c_functions("system", {changes_file_system | prints | computes});
    add_c_functions("mmap mmap64 shmat", {changes_file_system | shares_memory, maps_memory, "k"});
    add_c_functions("munmap shmdt", {changes_file_system | shares_memory, none, "b"});
    add_c_functions("shm_open shmget ftruncate", {changes_file_system | shares_memory});
  }

  void add_processes_and_threads() {
    add_c_functions("sleep usleep nanosleep clock_nanosleep sched_yield", {computes});
    add_members("std::this_thread", "sleep_for", {computes});
    constexpr std::uint32_t clock = reads_clock | varies_by_process;
    add_c_functions("clock clock_gettime gettimeofday time times getrusage omp_get_wtime __rdtsc",
                    {clock});
    add_members("std::chrono::steady_clock std::chrono::system_clock", "now", {clock});
    add_c_functions("localtime gmtime ctime asctime strftime", {stateful, returns_argument});
    add_c_functions("getpid gethostname sysconf", {varies_by_process});
    add_c_functions("abort __assert_fail", {});
    add_c_functions(
        "fesetround fesetenv fesetmode feupdateenv feholdexcept _mm_setcsr ia32_ldmxcsr uselocale",
        {synchronises, sets_thread_mode});
    add_c_functions("exit _exit _Exit quick_exit", {exits_nonlocally});

    add_c_functions(
        "omp_get_thread_num omp_get_max_threads omp_get_ancestor_thread_num pthread_self "
        "sched_getcpu gettid",
        {queries_thread_id | varies_by_process});
    add_c_functions(
        "omp_get_num_threads omp_get_num_procs omp_get_thread_limit "
        "omp_get_level omp_get_dynamic omp_get_wtick omp_in_parallel",
        {varies_by_process});
    add_c_functions("omp_set_num_threads omp_set_dynamic omp_set_nested omp_set_max_active_levels",
                    {uses_library_state});
    add_c_functions(
        "omp_init_lock omp_destroy_lock omp_set_lock omp_unset_lock omp_test_lock "
        "omp_init_nest_lock omp_destroy_nest_lock omp_set_nest_lock omp_unset_nest_lock "
        "omp_test_nest_lock",
        {synchronises_team | excludes_threads | varies_by_process});

    constexpr std::uint32_t atomic = synchronises | varies_by_process;
    add_c_functions(
        "pthread_mutex_init pthread_mutex_destroy pthread_mutex_lock pthread_mutex_unlock "
        "__sync_fetch_and_add __sync_fetch_and_add_4 __sync_fetch_and_add_8 __sync_synchronize",
        {atomic});
    add_members("std::mutex", "new lock unlock try_lock", {atomic});
    add_members("std::lock_guard", "new delete", {atomic, generic});
    add_members("std::atomic std::__atomic_base",
                "new load store exchange fetch_add fetch_sub operator= operator++ operator-- "
                "operator+= operator-=",
                {atomic, generic});
    add_c_functions("pthread_create thrd_create", {unknown_code | starts_threads});
    add_members("std::thread std::jthread", "new", {unknown_code | starts_threads});
    add_members("std", "async", {unknown_code | starts_threads});
  }

  void add_containers() {
    const std::string containers =
        "std::vector std::array std::basic_string std::deque std::list std::map std::set "
        "std::multimap std::multiset std::unordered_map std::unordered_set std::queue std::stack "
        "std::priority_queue";
    add_members(containers, "size length empty capacity count contains", {0, none, "r"});
    add_members(containers,
                "begin end cbegin cend rbegin rend data c_str front back top find lower_bound "
                "upper_bound",
                {0, generic, "r"});
    add_members(containers, "at", {exits_nonlocally, generic, "r"});
    add_members(containers, "delete clear pop pop_back pop_front", {});
    add_members(containers, "swap", {0, swaps});
    add_members(containers,
                "operator= operator[] push push_back push_front resize reserve shrink_to_fit "
                "erase fill",
                {may_throw_bad_alloc, generic});
    add_members(containers, "new assign insert emplace emplace_back emplace_front try_emplace",
                {may_throw_bad_alloc, forwards});
    add_members("std::basic_string", "operator+=", {may_throw_bad_alloc, generic});
    add_members("std::basic_string", "rfind find_first_of find_last_of", {0, none, "r"});
    // These throw out_of_range for a position past the end.
    add_members("std::basic_string", "substr append assign insert erase replace compare",
                {may_throw, generic});
    add_members("std::allocator", "new delete", {0, none, "-"});
    add_members("std::unique_ptr", "new delete operator= reset release bool", {0, generic});
    add_members("std::unique_ptr", "swap", {0, swaps});
    add_members("std", "make_unique make_unique_for_overwrite", {may_throw_bad_alloc, allocates});

    add_members("std::span std::mdspan std::basic_string_view std::initializer_list",
                "new operator= operator[] size empty data begin end front back first last subspan "
                "extent data_handle",
                {0, generic});
    add_members(
        "__gnu_cxx::__normal_iterator std::reverse_iterator std::back_insert_iterator "
        "std::_Rb_tree_iterator std::_Rb_tree_const_iterator std::_List_iterator "
        "std::_List_const_iterator std::_Deque_iterator std::__detail::_Node_iterator "
        "std::__detail::_Node_const_iterator std::_Bit_reference",
        "new operator= operator* operator-> operator[] operator++ operator-- operator+ "
        "operator- base bool",
        {0, generic});
    add_members("std", "begin end cbegin cend size ssize data distance next prev back_inserter",
                {0, generic, "r"});
    add_members("std", "advance", {0, generic});
  }

  void add_algorithms() {
    add_members("std",
                "accumulate inner_product reduce transform_reduce min_element max_element "
                "minmax_element find find_if count count_if equal all_of any_of none_of "
                "lower_bound upper_bound binary_search is_sorted",
                {computes, generic, "r"});
    add_members("std", "copy copy_n copy_backward partial_sum",
                {computes | may_throw_bad_alloc, forwards, "rrw"});
    add_members("std", "transform", {computes | may_throw_bad_alloc, forwards, "rra"});
    add_members("std", "fill fill_n iota", {computes, forwards});
    add_members("std", "sort stable_sort reverse rotate unique swap_ranges nth_element",
                {computes, generic});
    add_members("std", "swap", {0, swaps});
    add_members("std", "exchange", {0, forwards});
    add_members("std", "min max minmax clamp get", {0, generic, "r"});
  }

  void add_streams() {
    add_members("std::basic_ostream", "operator<< put flush", {writes_output, generic});
    add_members("std::basic_ostream", "write", {writes_output, generic, "wb"});
    add_members("std::basic_istream", "operator>> get getline ignore peek", {reads_input, generic});
    add_members("std::basic_istream", "read", {reads_input, generic, "wb"});
    add_members("std", "operator<< endl flush print println",
                {writes_output | may_throw_bad_alloc, generic});
    add_members("std", "operator>> getline", {reads_input | may_throw_bad_alloc, generic});
    add_members("std::basic_ios std::ios_base",
                "good fail bad eof clear bool operator! precision width fill setf unsetf flags",
                {reads_input});
    add_members("std::basic_ifstream", "new delete open close is_open", {reads_input, none});
    add_members("std::basic_ofstream std::basic_fstream", "new delete open close is_open",
                {changes_file_system, none});
    add_members("std::basic_ostringstream std::basic_istringstream std::basic_stringstream",
                "new delete str", {may_throw_bad_alloc, none});
    add_members("std", "setw setprecision setfill", {});
    add_members("std", "to_string", {may_throw_bad_alloc});
    add_members("std", "stoi stol stoll stoul stoull stof stod", {may_throw});
    add_members("std::runtime_error std::logic_error std::invalid_argument std::out_of_range",
                "new delete", {may_throw_bad_alloc});
  }

  void add_values() {
    const std::string operators =
        "operator+ operator- operator* operator/ operator== operator!= operator< operator> "
        "operator<= operator>= operator<=>";
    add_members("std", operators, {may_throw_bad_alloc, generic});  // also joins strings
    add_members("std::chrono std::__detail __gnu_cxx", operators, {0, generic});
    add_members("std", "operator| operator&", {});  // of stream modes
    add_members("std::pair std::tuple std::optional",
                "new operator=", {may_throw_bad_alloc, forwards});
    add_members("std::pair std::tuple std::optional", "delete", {may_throw_bad_alloc, generic});
    add_members("std", "make_pair make_tuple", {may_throw_bad_alloc, forwards});
    add_members("std::optional", "has_value bool operator* operator->", {0, generic, "r"});
    add_members("std::optional", "value", {exits_nonlocally, generic, "r"});
    add_members(
        "std::complex",
        "new real imag operator= operator+= operator-= operator*= operator/=", {0, generic});
    add_members("std", "real imag norm polar arg gcd lcm", {});
    add_members("std::numeric_limits", "min max lowest epsilon infinity quiet_NaN", {});
    add_members("std::chrono::duration std::chrono::time_point",
                "new count time_since_epoch operator+= operator-=", {0, generic});
    add_members("std::chrono", "duration_cast", {});
    add_members(
        "std::mersenne_twister_engine std::linear_congruential_engine "
        "std::uniform_int_distribution std::uniform_real_distribution "
        "std::normal_distribution std::exponential_distribution std::bernoulli_distribution",
        "new operator() seed discard reset min max", {});
  }

  absl::flat_hash_map<std::string, LibraryFunction> functions_;
};

}  // namespace

const LibraryFunction* find_library_function(std::string_view scope, std::string_view name) {
  static const FunctionTable table;
  return table.find_function(scope.empty() ? std::string{name}
                                           : std::string{scope} + "::" + std::string{name});
}

}  // namespace kappa::source_mapper
