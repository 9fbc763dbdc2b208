// The wrappers of MPI's file routines.
#pragma once

#include "recorder/mpi/collectives.h"

namespace kappa::recorder {

struct OpenFile {
  static int run_recorded(auto mpi, MPI_Comm handle, const char* name, int mode, MPI_Info hints,
                          MPI_File* file) {
    Visit visit = mpi.begin_visit();
    const Communicator communicator = get_communicator(handle);
    const Word number = enter_collective(mpi.thread, communicator);
    const int result = mpi.function(handle, name, mode, hints, file);
    if (result != MPI_SUCCESS || communicator.ref == 0) return result;
    const Word identity = communicator.get_definition().identity + hash_word(number);
    const std::uint32_t ref = process.add_definition(
        DefinitionKind::file, FileDefinition{identity, communicator.ref}, name);
    if (ref == 0) return result;
    visit.log_return();
    const bool reads = (mode & MPI_MODE_WRONLY) == 0;
    const bool writes = (mode & MPI_MODE_RDONLY) == 0;
    mpi.thread.log.write_event(RecordKind::file_open, ref, (reads ? 1 : 0) | (writes ? 2 : 0));
    const HandlesLock lock;
    handles.files[to_handle_key(*file)] = ref;
    return result;
  }
};

struct CloseFile {
  static int run_recorded(auto mpi, MPI_File* file) {
    const Visit visit = mpi.begin_visit();
    if (const std::uint32_t ref = file != nullptr ? lookup_handle(handles.files, *file) : 0) {
      mpi.thread.log.write_event(RecordKind::file_close, ref);
      const HandlesLock lock;
      handles.files.erase(to_handle_key(*file));
    }
    return mpi.function(file);
  }
};

/// A blocking call on a file, with the `io_` flags `flags`.
class FileAccess {
 public:
  FileAccess(Visit& visit, MPI_File file, std::uint32_t flags)
      : visit_{visit}, flags_{flags}, file_{lookup_handle(handles.files, file)} {
    if (file_ == 0 || (flags & io_collective) == 0) return;
    communicator_ = process.get_definition<FileDefinition>(file_).communicator;
    enter_collective(visit.thread, {.ref = communicator_});
  }

  void log_access(Word bytes) const {
    if (file_ == 0) return;
    EventLog& events = visit_.thread.log;
    if (communicator_ != 0) events.write_event(RecordKind::collective_io, communicator_);
    events.write_event(RecordKind::io_begin, file_, flags_, bytes);
    visit_.log_return();
    events.write_event(RecordKind::io_end, file_, 0, bytes);
  }

 private:
  Visit& visit_;
  std::uint32_t flags_;
  std::uint32_t file_;
  std::uint32_t communicator_ = 0;
};

/// The arguments end in a count and a type and then, except in a split collective, a status or
/// request.
template <std::uint32_t flags>
struct Access {
  static int run_recorded(auto mpi, MPI_File file, auto... remaining_arguments) {
    Visit visit = mpi.begin_visit();
    const FileAccess access{visit, file, flags};
    const int result = mpi.function(file, remaining_arguments...);
    constexpr std::size_t type_offset =
        std::is_same_v<decltype(get_from_end(remaining_arguments...)), MPI_Datatype> ? 0 : 1;
    if (result == MPI_SUCCESS) {
      access.log_access(get_byte_count(get_from_end<type_offset + 1>(remaining_arguments...),
                                       get_from_end<type_offset>(remaining_arguments...)));
    }
    return result;
  }
};

/// A collective call that transfers no data.
struct SynchronizeFile {
  static int run_recorded(auto mpi, MPI_File file, auto... remaining_arguments) {
    Visit visit = mpi.begin_visit();
    const FileAccess access{visit, file, io_flush | io_collective};
    const int result = mpi.function(file, remaining_arguments...);
    if (result == MPI_SUCCESS) access.log_access(0);
    return result;
  }
};

/// A non-blocking collective file access. The ranks may exchange data for it, so it is also logged
/// as a non-blocking MPI_Alltoallv, in which only the timestamps show whether a rank waited.
template <std::uint32_t flags>
struct StartCollectiveAccess {
  static int run_recorded(auto mpi, MPI_File file, auto... remaining_arguments) {
    Visit visit = mpi.begin_visit();
    const int result = mpi.function(file, remaining_arguments...);
    const std::uint32_t ref = lookup_handle(handles.files, file);
    if (result != MPI_SUCCESS || ref == 0) return result;
    const auto& definition = process.get_definition<FileDefinition>(ref);
    const Communicator channel{define_channel(definition.communicator, definition.identity)};
    const Word bytes = get_byte_count(get_from_end<2>(remaining_arguments...),
                                      get_from_end<1>(remaining_arguments...));
    const Word exchanged_bytes = std::max<Word>(bytes, 1);  // a rank with no data takes part too
    const Operation collective =
        make_collective(channel.ref, enter_collective(mpi.thread, channel),
                        {OTF2_COLLECTIVE_OP_ALLTOALLV, exchanged_bytes, exchanged_bytes});
    add_request(mpi.thread, *get_from_end(remaining_arguments...), {&collective, 1});
    FileAccess{visit, file, flags}.log_access(bytes);
    return result;
  }
};

}  // namespace kappa::recorder
