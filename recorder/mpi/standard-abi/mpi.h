// The part of the standard ABI of MPI 5.0 (chapter 20 and annex A) that the wrappers use. The
// standard fixes these types and values, so no MPI with this ABI is needed to build Kappa.
#pragma once

#include <cstdint>

#define KAPPA_STANDARD_ABI

using MPI_Count = std::int64_t;
struct MPI_Status {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int MPI_internal[5];
};
using MPI_Comm = struct MPI_ABI_Comm*;
using MPI_Datatype = struct MPI_ABI_Datatype*;
using MPI_Errhandler = struct MPI_ABI_Errhandler*;
using MPI_File = struct MPI_ABI_File*;
using MPI_Group = struct MPI_ABI_Group*;
using MPI_Info = struct MPI_ABI_Info*;
using MPI_Message = struct MPI_ABI_Message*;
using MPI_Op = struct MPI_ABI_Op*;
using MPI_Request = struct MPI_ABI_Request*;
using MPI_Win = struct MPI_ABI_Win*;

#define MPI_COMM_NULL (reinterpret_cast<MPI_Comm>(0x100))
#define MPI_COMM_WORLD (reinterpret_cast<MPI_Comm>(0x101))
#define MPI_COMM_SELF (reinterpret_cast<MPI_Comm>(0x102))
#define MPI_GROUP_NULL (reinterpret_cast<MPI_Group>(0x108))
#define MPI_MESSAGE_NO_PROC (reinterpret_cast<MPI_Message>(0x129))
#define MPI_INFO_NULL (reinterpret_cast<MPI_Info>(0x130))
#define MPI_REQUEST_NULL (reinterpret_cast<MPI_Request>(0x180))
#define MPI_NO_OP (reinterpret_cast<MPI_Op>(0x3d))
#define MPI_BYTE (reinterpret_cast<MPI_Datatype>(0x247))
#define MPI_UINT64_T (reinterpret_cast<MPI_Datatype>(0x259))
#define MPI_IN_PLACE (reinterpret_cast<void*>(1))
#define MPI_STATUS_IGNORE (static_cast<MPI_Status*>(nullptr))
#define MPI_STATUSES_IGNORE (static_cast<MPI_Status*>(nullptr))

inline constexpr int MPI_SUCCESS = 0, MPI_ERR_PENDING = 18, MPI_ERR_IN_STATUS = 19;
inline constexpr int MPI_ANY_SOURCE = -1, MPI_ANY_TAG = -2, MPI_PROC_NULL = -3, MPI_ROOT = -4;
inline constexpr int MPI_UNDEFINED = -32766;
inline constexpr int MPI_MODE_RDONLY = 16, MPI_MODE_WRONLY = 256;
inline constexpr int MPI_THREAD_MULTIPLE = 4096;
inline constexpr int MPI_CART = 211, MPI_GRAPH = 212, MPI_DIST_GRAPH = 213;
inline constexpr int MPI_COMM_TYPE_SHARED = 221;
inline constexpr int MPI_LOCK_EXCLUSIVE = 301;

#pragma GCC visibility push(default)
extern "C" {
int PMPI_Barrier(MPI_Comm);
int PMPI_Cart_shift(MPI_Comm, int, int, int*, int*);
int PMPI_Cartdim_get(MPI_Comm, int*);
int PMPI_Comm_create_keyval(int (*)(MPI_Comm, int, void*, void*, void*, int*),
                            int (*)(MPI_Comm, int, void*, void*), int*, void*);
int PMPI_Comm_free(MPI_Comm*);
int PMPI_Comm_free_keyval(int*);
int PMPI_Comm_get_parent(MPI_Comm*);
int PMPI_Comm_group(MPI_Comm, MPI_Group*);
int PMPI_Comm_rank(MPI_Comm, int*);
int PMPI_Comm_remote_group(MPI_Comm, MPI_Group*);
int PMPI_Comm_set_attr(MPI_Comm, int, void*);
int PMPI_Comm_size(MPI_Comm, int*);
int PMPI_Comm_split(MPI_Comm, int, int, MPI_Comm*);
int PMPI_Comm_split_type(MPI_Comm, int, int, MPI_Info, MPI_Comm*);
int PMPI_Comm_test_inter(MPI_Comm, int*);
int PMPI_Dist_graph_neighbors(MPI_Comm, int, int*, int*, int, int*, int*);
int PMPI_Dist_graph_neighbors_count(MPI_Comm, int*, int*, int*);
int PMPI_Get_elements_x(const MPI_Status*, MPI_Datatype, MPI_Count*);
int PMPI_Graph_neighbors(MPI_Comm, int, int, int*);
int PMPI_Graph_neighbors_count(MPI_Comm, int, int*);
int PMPI_Group_free(MPI_Group*);
int PMPI_Group_rank(MPI_Group, int*);
int PMPI_Group_size(MPI_Group, int*);
int PMPI_Group_translate_ranks(MPI_Group, int, const int*, MPI_Group, int*);
int PMPI_Ibarrier(MPI_Comm, MPI_Request*);
int PMPI_Irecv(void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
int PMPI_Isend(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
int PMPI_Query_thread(int*);
int PMPI_Recv(void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status*);
int PMPI_Send(const void*, int, MPI_Datatype, int, int, MPI_Comm);
int PMPI_Test(MPI_Request*, int*, MPI_Status*);
int PMPI_Test_cancelled(const MPI_Status*, int*);
int PMPI_Topo_test(MPI_Comm, int*);
int PMPI_Type_size_x(MPI_Datatype, MPI_Count*);
}
#pragma GCC visibility pop
