#pragma once

/// Reports `message` as the error of the running version.
void report_error(const char* message);

/// Returns the number of non-blocking operations that were started and not completed or freed.
int count_pending_operations(void);
