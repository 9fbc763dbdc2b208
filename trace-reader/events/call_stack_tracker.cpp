#include "trace-reader/events/call_stack_tracker.h"

namespace kappa::trace_reader {

CallStackTracker::u32 CallStackTracker::find_site(const EventContext& context,
                                                  Ref source_location) {
  const u32* site = find_value(context.definitions.sites, source_location);
  return site != nullptr ? *site : base::none<u32>;
}

model::CallPathId CallStackTracker::resolve_callee(EventContext& context, Ref region,
                                                   Ref source_location) {
  const model::RegionId* id = find_value(context.definitions.regions, region);
  if (id == nullptr)
    context.import_state.notes.add_anomaly(model::TraceAnomaly::undefined_reference);
  const model::CallPathId callee = context.paths.find_or_add_child(
      context.trace, context.path, id != nullptr ? *id : undefined_region,
      find_site(context, source_location));
  context.paths[callee].region_ref = region;
  context.paths[callee].source_location_ref = source_location;
  context.import_state.has_calls |= !context.trace.regions[context.paths[callee].region].is_sampled;
  return callee;
}

CallStackTracker::Ref CallStackTracker::find_source_location(const EventContext& context) {
  for (u32 attribute_index = 0, count = OTF2_AttributeList_GetNumberOfElements(context.attributes);
       attribute_index < count; ++attribute_index) {
    OTF2_AttributeRef attribute = 0;
    OTF2_Type type = OTF2_TYPE_NONE;
    OTF2_AttributeValue value;
    OTF2_AttributeList_GetAttributeByIndex(context.attributes, attribute_index, &attribute, &type,
                                           &value);
    if (type == OTF2_TYPE_SOURCE_CODE_LOCATION) return value.sourceCodeLocationRef;
  }
  return base::none<Ref>;
}

// A calling context's source location is its current line, which is the call site of its child.
model::CallPathId CallStackTracker::find_calling_context_path(EventContext& context,
                                                              Ref calling_context) {
  const auto& calling_contexts = context.definitions.raw.calling_contexts;
  std::vector<Ref> unresolved;
  for (; calling_contexts.contains(calling_context) &&
         !calling_context_paths_.contains(calling_context) &&
         unresolved.size() <= calling_contexts.size();
       calling_context = calling_contexts.at(calling_context).parent) {
    unresolved.push_back(calling_context);
  }
  model::CallPathId path = calling_context_paths_.contains(calling_context)
                               ? calling_context_paths_[calling_context]
                               : model::root_call_path;
  for (; !unresolved.empty(); unresolved.pop_back()) {
    const RawDefinitions::CallingContext& frame = calling_contexts.at(unresolved.back());
    const RawDefinitions::CallingContext* caller = find_value(calling_contexts, frame.parent);
    const model::RegionId* region = find_value(context.definitions.regions, frame.region);
    path = context.paths.find_or_add_child(
        context.trace, path, region != nullptr ? *region : undefined_region,
        caller != nullptr ? find_site(context, caller->source_location) : base::none<u32>);
    context.paths[path].region_ref = frame.region;
    calling_context_paths_[unresolved.back()] = path;
  }
  return path;
}

void CallStackTracker::add_sample(EventContext& context, Ref calling_context) {
  context.import_state.has_samples = true;
  if (context.is_in_library_call || context.get_role() == model::Role::omp_implicit_barrier ||
      context.get_role() == model::Role::omp_explicit_barrier ||
      context.get_role() == model::Role::omp_ordered) {
    return;
  }
  const model::CallPathId sampled_path = find_calling_context_path(context, calling_context);
  if (sampled_path == context.path) return;
  const bool is_return = context.paths[context.path].parent == sampled_path;
  context.path = sampled_path;
  context.add_step(!is_return);
}

model::CallPathId CallStackTracker::find_open_path(const EventContext& context,
                                                   model::RegionId region) {
  constexpr int max_skipped_count = 256;
  model::CallPathId path = context.path;
  for (int skipped_count = 0; skipped_count <= max_skipped_count && context.paths[path].depth != 0;
       ++skipped_count) {
    if (context.paths[path].region == region) return path;
    path = context.paths[path].parent;
  }
  return base::none<model::CallPathId>;
}

}  // namespace kappa::trace_reader
