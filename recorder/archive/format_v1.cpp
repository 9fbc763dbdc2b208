#include "recorder/archive/format_v1.h"

namespace kappa::recorder::v1 {

std::string_view get_call_ids() {
  return "frame function marked sleep parallel task create_task loop sections single master "
         "barrier "
         "implicit_barrier taskwait taskgroup critical critical_block ordered omp_set_lock "
         "omp_unset_lock omp_test_lock omp_set_nest_lock omp_unset_nest_lock omp_test_nest_lock "
         "pthread_create pthread_join pthread_mutex_lock pthread_mutex_unlock pthread_cond_wait "
         "pthread_cond_timedwait pthread_cond_signal pthread_cond_broadcast pthread_barrier_wait "
         "read write pread pwrite readv writev fread fwrite fflush fsync fdatasync fclose mpi_Init "
         "mpi_Init_thread mpi_Finalize mpi_Abort mpi_Send mpi_Ssend mpi_Bsend mpi_Rsend mpi_Recv "
         "mpi_Sendrecv mpi_Sendrecv_replace mpi_Isend mpi_Issend mpi_Ibsend mpi_Irsend mpi_Irecv "
         "mpi_Send_init mpi_Ssend_init mpi_Bsend_init mpi_Rsend_init mpi_Recv_init mpi_Start "
         "mpi_Startall mpi_Probe mpi_Iprobe mpi_Mprobe mpi_Improbe mpi_Mrecv mpi_Imrecv mpi_Wait "
         "mpi_Waitall mpi_Waitany mpi_Waitsome mpi_Test mpi_Testall mpi_Testany mpi_Testsome "
         "mpi_Cancel mpi_Request_free mpi_Buffer_detach mpi_Barrier mpi_Bcast mpi_Scatter "
         "mpi_Scatterv mpi_Gather mpi_Gatherv mpi_Reduce mpi_Allreduce mpi_Allgather "
         "mpi_Allgatherv "
         "mpi_Alltoall mpi_Alltoallv mpi_Alltoallw mpi_Reduce_scatter mpi_Reduce_scatter_block "
         "mpi_Scan mpi_Exscan mpi_Ibarrier mpi_Ibcast mpi_Iscatter mpi_Iscatterv mpi_Igather "
         "mpi_Igatherv mpi_Ireduce mpi_Iallreduce mpi_Iallgather mpi_Iallgatherv mpi_Ialltoall "
         "mpi_Ialltoallv mpi_Ialltoallw mpi_Ireduce_scatter mpi_Ireduce_scatter_block mpi_Iscan "
         "mpi_Iexscan mpi_Neighbor_allgather mpi_Neighbor_allgatherv mpi_Neighbor_alltoall "
         "mpi_Neighbor_alltoallv mpi_Neighbor_alltoallw mpi_Comm_dup mpi_Comm_dup_with_info "
         "mpi_Comm_split mpi_Comm_split_type mpi_Comm_create mpi_Cart_create mpi_Cart_sub "
         "mpi_Graph_create mpi_Dist_graph_create mpi_Dist_graph_create_adjacent "
         "mpi_Comm_create_group mpi_Intercomm_create mpi_Intercomm_merge mpi_Comm_idup "
         "mpi_Comm_free "
         "mpi_Comm_disconnect mpi_Comm_spawn mpi_Comm_spawn_multiple mpi_Win_create "
         "mpi_Win_allocate "
         "mpi_Win_allocate_shared mpi_Win_create_dynamic mpi_Win_free mpi_Win_fence mpi_Win_post "
         "mpi_Win_start mpi_Win_complete mpi_Win_wait mpi_Win_test mpi_Win_lock mpi_Win_lock_all "
         "mpi_Win_unlock mpi_Win_unlock_all mpi_Win_flush mpi_Win_flush_all mpi_Win_flush_local "
         "mpi_Win_flush_local_all mpi_Put mpi_Rput mpi_Get mpi_Rget mpi_Accumulate mpi_Raccumulate "
         "mpi_Get_accumulate mpi_Rget_accumulate mpi_Fetch_and_op mpi_Compare_and_swap "
         "mpi_File_open "
         "mpi_File_close mpi_File_sync mpi_File_set_view mpi_File_set_size mpi_File_preallocate "
         "mpi_File_delete mpi_File_read mpi_File_read_at mpi_File_read_shared mpi_File_read_all "
         "mpi_File_read_at_all mpi_File_read_ordered mpi_File_write mpi_File_write_at "
         "mpi_File_write_shared mpi_File_write_all mpi_File_write_at_all mpi_File_write_ordered "
         "mpi_File_iread mpi_File_iread_at mpi_File_iwrite mpi_File_iwrite_at mpi_File_iread_all "
         "mpi_File_iread_at_all mpi_File_iwrite_all mpi_File_iwrite_at_all mpi_File_read_all_begin "
         "mpi_File_read_all_end mpi_File_write_all_begin mpi_File_write_all_end "
         "mpi_File_read_at_all_begin mpi_File_read_at_all_end mpi_File_write_at_all_begin "
         "mpi_File_write_at_all_end ";
}

std::span<const RecordKind> get_event_kinds() {
  using enum RecordKind;
  // clang-format off
  static constexpr RecordKind kinds[] = {
      tick, enter, leave, sample, pause, resume, post_receive, send_complete, cancelled,
      collective_begin, collective_start, rma_begin, rma_end, rma_open_epoch, rma_close_epoch,
      rma_unlock, fork, join, team_begin, team_end, task_create, task_begin, task_end,
      thread_create, thread_begin, thread_end, thread_wait, collective_io, file_open, file_close,
      clock, stall, rma_request_lock, rma_put, rma_get, rma_atomic, acquire, release, depend,
      io_begin, io_end, polls, send, receive, skipped_sends, skipped_receives,
      skipped_collectives, collective, counters};
  // clang-format on
  return kinds;
}

}  // namespace kappa::recorder::v1
