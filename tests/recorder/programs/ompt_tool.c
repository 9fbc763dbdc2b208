/* With TOOL, an OMPT tool that takes the interface if TOOL_ACCEPTS is set. With PROGRAM, its program. */
#include <stdio.h>
#include <stdlib.h>

#ifdef TOOL
#include <omp-tools.h>

static void print_region(void) { puts("the tool saw a region"); }

static int initialize_tool(ompt_function_lookup_t look_up, int device, ompt_data_t *data) {
  ((ompt_set_callback_t)look_up("ompt_set_callback"))(ompt_callback_parallel_begin, print_region);
  return 1;
}

static void finalize_tool(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize_tool, finalize_tool};
  puts("the tool started");
  return getenv("TOOL_ACCEPTS") != NULL ? &tool : NULL;
}
#endif

#ifdef PROGRAM
#include <omp.h>

int main(void) {
  int count = 0;
#pragma omp parallel num_threads(2) reduction(+ : count)
  count += 1;
  printf("%d %d\n", count, omp_control_tool(omp_control_tool_flush, 0, NULL));
}
#endif
