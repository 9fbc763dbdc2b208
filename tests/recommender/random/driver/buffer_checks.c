// PMPI wrappers that expose any access to the buffer of a pending operation, whatever the timing.
// A send buffer must keep its contents until the wait. A receive buffer holds a poison pattern
// until the wait, which checks the pattern and only then delivers the data.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

struct Buffer {
  void* address;
  int count;
  MPI_Datatype type;
  int byte_count;
  char*
      expected;   // the packed contents that the buffer must still have at the wait; null if unused
  char* staging;  // the packed contents that a receive buffer gets at the wait
};

struct Operation {
  // What the program holds. MPI may return one handle for all operations that complete at once.
  MPI_Request handle;
  MPI_Request request;
  struct Buffer send, receive;
  struct Operation* next;
};

static struct Operation* pending_operations;

int count_pending_operations(void) {
  int count = 0;
  for (struct Operation* operation = pending_operations; operation; operation = operation->next)
    count++;
  return count;
}

static char* pack_buffer(const struct Buffer* buffer) {
  char* bytes = malloc(buffer->byte_count + 1);
  PMPI_Pack(buffer->address, buffer->count, buffer->type, bytes, buffer->byte_count, &(int){0},
            MPI_COMM_SELF);
  return bytes;
}

static void unpack_buffer(const struct Buffer* buffer, const char* bytes) {
  PMPI_Unpack(bytes, buffer->byte_count, &(int){0}, buffer->address, buffer->count, buffer->type,
              MPI_COMM_SELF);
}

static struct Buffer guard_send_buffer(const void* address, int count, MPI_Datatype type) {
  if (address == MPI_IN_PLACE) return (struct Buffer){0};
  struct Buffer buffer = {(void*)address, count};
  PMPI_Type_dup(type, &buffer.type);  // the program may free `type` before the wait
  PMPI_Pack_size(count, type, MPI_COMM_SELF, &buffer.byte_count);
  buffer.expected = pack_buffer(&buffer);
  return buffer;
}

static struct Buffer guard_receive_buffer(void* address, int count, MPI_Datatype type) {
  static unsigned char poison;  // differs between pending receives, in case they overlap
  struct Buffer buffer = guard_send_buffer(address, count, type);
  buffer.staging = pack_buffer(&buffer);
  memset(buffer.expected, 0x80 | poison++, buffer.byte_count);
  unpack_buffer(&buffer, buffer.expected);
  return buffer;
}

// `error` is reported if the contents have changed, unless it is null.
static void release_buffer(struct Buffer* buffer, const char* error) {
  if (buffer->expected == NULL) return;
  char* actual = pack_buffer(buffer);
  if (error != NULL && memcmp(actual, buffer->expected, buffer->byte_count) != 0)
    report_error(error);
  if (buffer->staging != NULL) unpack_buffer(buffer, buffer->staging);
  PMPI_Type_free(&buffer->type);
  free(actual);
  free(buffer->expected);
  free(buffer->staging);
}

static struct Operation* add_operation(MPI_Request* handle) {
  struct Operation* operation = calloc(1, sizeof *operation);
  PMPI_Recv_init(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, handle);  // never started
  operation->handle = *handle;
  operation->next = pending_operations;
  return pending_operations = operation;
}

// Returns null for a handle that no wrapper made.
static struct Operation* remove_operation(MPI_Request* handle) {
  for (struct Operation** link = &pending_operations; *link; link = &(*link)->next) {
    struct Operation* operation = *link;
    if (operation->handle != *handle) continue;
    *link = operation->next;
    PMPI_Request_free(handle);
    return operation;
  }
  return NULL;
}

static MPI_Request* add_send(const void* address, int count, MPI_Datatype type,
                             MPI_Request* handle) {
  struct Operation* operation = add_operation(handle);
  operation->send = guard_send_buffer(address, count, type);
  return &operation->request;
}

static int get_rank(MPI_Comm comm) {
  int rank;
  PMPI_Comm_rank(comm, &rank);
  return rank;
}

int MPI_Isend(const void* address, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* handle) {
  return PMPI_Isend(address, count, type, peer, tag, comm, add_send(address, count, type, handle));
}

int MPI_Issend(const void* address, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
               MPI_Request* handle) {
  return PMPI_Issend(address, count, type, peer, tag, comm, add_send(address, count, type, handle));
}

int MPI_Irecv(void* address, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* handle) {
  struct Operation* operation = add_operation(handle);
  operation->receive = guard_receive_buffer(address, count, type);
  return PMPI_Irecv(operation->receive.staging, operation->receive.byte_count, MPI_PACKED, peer,
                    tag, comm, &operation->request);
}

int MPI_Ibcast(void* address, int count, MPI_Datatype type, int root, MPI_Comm comm,
               MPI_Request* handle) {
  struct Operation* operation = add_operation(handle);
  if (get_rank(comm) == root) {
    operation->send = guard_send_buffer(address, count, type);
    return PMPI_Ibcast(operation->send.expected, operation->send.byte_count, MPI_PACKED, root, comm,
                       &operation->request);
  }
  operation->receive = guard_receive_buffer(address, count, type);
  return PMPI_Ibcast(operation->receive.staging, operation->receive.byte_count, MPI_PACKED, root,
                     comm, &operation->request);
}

// The remaining collectives are generated with contiguous datatypes only, whose packed form is the
// same.
int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request* handle) {
  struct Operation* operation = add_operation(handle);
  operation->send = guard_send_buffer(in, count, type);
  operation->receive = guard_receive_buffer(out, count, type);
  return PMPI_Iallreduce(in, operation->receive.staging, count, type, op, comm,
                         &operation->request);
}

int MPI_Ireduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root,
                MPI_Comm comm, MPI_Request* handle) {
  struct Operation* operation = add_operation(handle);
  operation->send = guard_send_buffer(in, count, type);
  if (get_rank(comm) == root) operation->receive = guard_receive_buffer(out, count, type);
  return PMPI_Ireduce(in, operation->receive.staging, count, type, op, root, comm,
                      &operation->request);
}

int MPI_Iallgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                   MPI_Datatype out_type, MPI_Comm comm, MPI_Request* handle) {
  int size;
  PMPI_Comm_size(comm, &size);
  struct Operation* operation = add_operation(handle);
  operation->send = guard_send_buffer(in, in_count, in_type);
  operation->receive = guard_receive_buffer(out, out_count * size, out_type);
  return PMPI_Iallgather(in, in_count, in_type, operation->receive.staging, out_count, out_type,
                         comm, &operation->request);
}

int MPI_Wait(MPI_Request* handle, MPI_Status* status) {
  struct Operation* operation = remove_operation(handle);
  if (operation == NULL) return PMPI_Wait(handle, status);
  const int code = PMPI_Wait(&operation->request, status);
  release_buffer(&operation->send, "a send buffer was written before its wait");
  release_buffer(&operation->receive, "a receive buffer was written before its wait");
  free(operation);
  return code;
}

int MPI_Waitall(int count, MPI_Request handles[], MPI_Status statuses[]) {
  int code = MPI_SUCCESS;
  for (int index = 0; index < count; index++) {
    if (MPI_Wait(&handles[index],
                 statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index]) !=
        MPI_SUCCESS)
      code = MPI_ERR_IN_STATUS;
  }
  return code;
}

// Only sends are freed. MPI goes on reading the program's own buffer.
int MPI_Request_free(MPI_Request* handle) {
  struct Operation* operation = remove_operation(handle);
  if (operation == NULL) return PMPI_Request_free(handle);
  const int code = PMPI_Request_free(&operation->request);
  release_buffer(&operation->send, NULL);
  free(operation);
  return code;
}
