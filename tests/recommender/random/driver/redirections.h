// Included before the versions in a batch: the driver starts MPI, and collects the output.
#pragma once

#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE
#endif

C_LINKAGE int record_output(const char* format, unsigned value);

#define DECLARE_MAIN C_LINKAGE int main(int, char**);
#define printf record_output
#define MPI_Init(argc, argv) MPI_SUCCESS
#define MPI_Finalize() MPI_SUCCESS
