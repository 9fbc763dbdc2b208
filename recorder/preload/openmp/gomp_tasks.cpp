// A task is recorded by passing libgomp a trampoline, and prefixing the task's data with a header.
#include <algorithm>
#include <cstring>

#include "recorder/preload/openmp/gomp.h"

namespace kappa::recorder {
namespace {

using Body = void(void*);
using Copier = void(void*, void*);

// From gcc's gomp-constants.h.
constexpr unsigned flag_depend = 1 << 3, flag_reduction = 1 << 12, flag_detach = 1 << 13;

struct TaskHeader {
  /// The runtime uses the start of a task's data: it puts a detached task's event in the first word
  /// and a taskloop's bounds in the first two, and finds reductions in the third.
  std::array<Word, 3> start;
  std::uint32_t runtime_word_count;  // the words of `start` that the runtime writes
  std::uint32_t offset;              // of the task's own data
  Body* body;
  Copier* copier;
  void* original;
  std::size_t size;
  const Team* team;
  TaskId name;  // generation 0 in a taskloop, whose tasks libgomp creates
};

void* get_task_data(TaskHeader* header) { return reinterpret_cast<char*>(header) + header->offset; }

void run_task(void* block) {
  auto* header = static_cast<TaskHeader*>(block);
  std::memcpy(get_task_data(header), header->start.data(),
              header->runtime_word_count * sizeof(Word));
  Thread* thread = tls_state.thread;
  const bool was_busy = tls_state.is_busy;
  set_busy(true);
  const bool is_recorded =
      thread != nullptr && thread->team == header->team && thread->has_scope_capacity();
  if (is_recorded) {
    begin_task(*thread, header->name.generation != 0 ? header->name : create_task(*thread),
               get_entry_address(header->body), KAPPA_STACK_LIMIT);
    set_busy(false);
  }
  header->body(get_task_data(header));
  set_busy(true);
  if (is_recorded) end_task(*thread, true);
  set_busy(was_busy);
}

void copy_task(void* to, void* from) {
  auto* header = static_cast<TaskHeader*>(to);
  *header = *static_cast<TaskHeader*>(from);
  if (header->runtime_word_count == 1) {  // the copier expects the event in the original
    std::memcpy(header->original, header->start.data(), sizeof(Word));
    header->runtime_word_count = 0;
  }
  if (header->copier != nullptr) {
    header->copier(get_task_data(header), header->original);
  } else {
    std::memcpy(get_task_data(header), header->original, header->size);
  }
}

/// A TaskHeader followed by a task's data, with the size, alignment and copier to pass to libgomp.
class WrappedTaskData {
 public:
  WrappedTaskData(TaskHeader header, long alignment)
      : align{std::max<long>(alignment, alignof(TaskHeader))} {
    header.offset = static_cast<std::uint32_t>((sizeof(TaskHeader) + align - 1) / align * align);
    size = static_cast<long>(header.offset + header.size);
    std::memcpy(block_.data(), &header, sizeof header);
    if (header.copier != nullptr || align > 64 || size > static_cast<long>(block_.size())) {
      copier = copy_task;
    } else if (header.size != 0) {
      std::memcpy(block_.data() + header.offset, header.original, header.size);
    }
  }
  void* data() { return block_.data(); }

  Copier* copier = nullptr;
  long align;
  long size;

 private:
  alignas(64) std::array<char, 512> block_;
};

/// `kind` is that of a depend object, as in gcc's gomp-constants.h.
model::Parameter get_dependence_type(Word kind) {
  constexpr Word in = 1, mutexinoutset = 4, inoutset = 5;
  return kind == in              ? model::Parameter::depend_in
         : kind == mutexinoutset ? model::Parameter::depend_mutexinoutset
         : kind == inoutset      ? model::Parameter::depend_inoutset
                                 : model::Parameter::depend_out;
}

/// `list` holds counts and then addresses, in the order out, mutexinoutset, in, depend objects.
void log_dependences(Thread& thread, void* const* list) {
  const auto get_word = [list](int index) { return reinterpret_cast<Word>(list[index]); };
  const bool is_extended = get_word(0) == 0;
  const Word out_end = get_word(is_extended ? 2 : 1);
  const Word mutex_end = is_extended ? out_end + get_word(3) : out_end;
  const Word in_end = is_extended ? mutex_end + get_word(4) : get_word(0);
  for (Word index = 0; index < get_word(is_extended ? 1 : 0); ++index) {
    void* address = list[(is_extended ? 5 : 2) + index];
    model::Parameter type = index < out_end     ? model::Parameter::depend_out
                            : index < mutex_end ? model::Parameter::depend_mutexinoutset
                                                : model::Parameter::depend_in;
    if (index >= in_end) {  // an address and a kind
      type = get_dependence_type(static_cast<const Word*>(address)[1]);
      address = *static_cast<void**>(address);
    }
    log_parameter(thread, type, reinterpret_cast<Word>(address));
  }
}

template <class... Rest>
void run_taskloop(Registers caller,
                  void (*next)(Body*, void*, Copier*, long, long, unsigned, Rest...), Body* body,
                  void* data, Copier* copier, long size, long align, unsigned flags, Rest... rest) {
  Thread* member = claim_member();
  if (member == nullptr) return next(body, data, copier, size, align, flags, rest...);
  constexpr unsigned flag_no_group = 1 << 11;
  const Visit visit{*member, caller,
                    (flags & flag_no_group) != 0 ? Call::create_task : Call::taskgroup,
                    get_entry_address(body)};
  TaskHeader header{{}, 2, 0, body, copier, data, static_cast<std::size_t>(size), member->team};
  if ((flags & flag_reduction) != 0) header.start[2] = static_cast<Word*>(data)[2];
  WrappedTaskData task{header, align};
  next(run_task, task.data(), task.copier, task.size, task.align, flags, rest...);
}

template <class... Arguments>
void wait_for_tasks(Registers caller, Call call, void (*next)(Arguments...),
                    Arguments... arguments) {
  Thread* member = claim_member();
  if (member == nullptr) return next(arguments...);
  const Visit visit{*member, caller, call};
  next(arguments...);
}

}  // namespace

KAPPA_ENTRY void GOMP_task(Body* body, void* data, Copier* copier, long size, long align,
                           bool deferrable, unsigned flags, void** depend, int priority,
                           void* event) {
  const auto next = KAPPA_GOMP(GOMP_task);
  Thread* member = claim_member();
  if (member == nullptr) {
    return next(body, data, copier, size, align, deferrable, flags, depend, priority, event);
  }
  const Visit visit{*member, KAPPA_CALLER, Call::create_task, get_entry_address(body)};
  const std::uint32_t runtime_word_count = (flags & flag_detach) != 0 && data != nullptr ? 1 : 0;
  WrappedTaskData task{{{},
                        runtime_word_count,
                        0,
                        body,
                        copier,
                        data,
                        static_cast<std::size_t>(size),
                        member->team,
                        create_task(*member)},
                       align};
  if ((flags & flag_depend) != 0) log_dependences(*member, depend);
  next(run_task, task.data(), task.copier, task.size, task.align, deferrable, flags, depend,
       priority, event);
}

#define KAPPA_TASKLOOP(name)                                                                    \
  KAPPA_ENTRY void name(Body* body, void* data, Copier* copier, long size, long align,          \
                        unsigned flags, Word tasks, int priority, Word begin, Word end,         \
                        Word step) {                                                            \
    run_taskloop(KAPPA_CALLER, KAPPA_GOMP(name), body, data, copier, size, align, flags, tasks, \
                 priority, begin, end, step);                                                   \
  }
KAPPA_TASKLOOP(GOMP_taskloop)
KAPPA_TASKLOOP(GOMP_taskloop_ull)

KAPPA_ENTRY void GOMP_taskwait() {
  wait_for_tasks(KAPPA_CALLER, Call::taskwait, KAPPA_GOMP(GOMP_taskwait));
}
KAPPA_ENTRY void GOMP_taskwait_depend(void** depend) {
  wait_for_tasks(KAPPA_CALLER, Call::taskwait, KAPPA_GOMP(GOMP_taskwait_depend), depend);
}
KAPPA_ENTRY void GOMP_taskgroup_end() {
  wait_for_tasks(KAPPA_CALLER, Call::taskgroup, KAPPA_GOMP(GOMP_taskgroup_end));
}

// LLVM's runtime reports this itself, and its own callers ask for another symbol version.
#define KAPPA_FULFILL_EVENT(name)     \
  KAPPA_ENTRY void name(Word event) { \
    record_event_fulfilment();        \
    KAPPA_GOMP(name)(event);          \
  }                                   \
  asm(".symver " #name "," #name "@@@OMP_5.0.1");
KAPPA_FULFILL_EVENT(omp_fulfill_event)
KAPPA_FULFILL_EVENT(omp_fulfill_event_)

}  // namespace kappa::recorder
