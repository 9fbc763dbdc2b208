// Preloaded into every process of a build. Each process that may be a compiler writes one file to
// the directory $KAPPA_BUILD_LOG, which holds these strings, each with its terminating null: the
// working directory, the executable, the path that it was started by, and the arguments.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static bool may_be_compiler(const char* program) {
  const char* name = basename(program);
  return strstr(name, "cc") || strstr(name, "++") || strstr(name, "clang") || strstr(name, "ic");
}

static void write_string(FILE* log, const char* text) { fwrite(text, strlen(text) + 1, 1, log); }

static void write_log(const char* log_directory, int argument_count, char** arguments) {
  char directory[PATH_MAX];
  char executable[PATH_MAX] = {};
  char log_name[PATH_MAX];
  if (!getcwd(directory, sizeof directory) ||
      readlink("/proc/self/exe", executable, sizeof executable - 1) < 0 ||
      snprintf(log_name, sizeof log_name, "%s/XXXXXX", log_directory) >= PATH_MAX)
    return;
  FILE* log = fdopen(mkstemp(log_name), "w");
  if (!log) return;
  write_string(log, directory);
  write_string(log, executable);
  write_string(log, (const char*)getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
  for (int index = 1; index < argument_count; ++index) write_string(log, arguments[index]);
  fclose(log);
}

// glibc passes the arguments of main() to constructors.
[[gnu::constructor]] static void log_process(int argument_count, char** arguments) {
  const int saved_errno = errno;
  const char* log_directory = getenv("KAPPA_BUILD_LOG");
  if (log_directory && argument_count > 1 && may_be_compiler(arguments[0]))
    write_log(log_directory, argument_count, arguments);
  errno = saved_errno;
}
