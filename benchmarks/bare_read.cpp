// kappa-bare-read: decodes every event of an archive on one core, with callbacks that do nothing.
// No analysis through libotf2 can use less CPU time.
#include <otf2/otf2.h>

#include <cinttypes>
#include <cstdio>
#include <vector>

namespace {

using Locations = std::vector<OTF2_LocationRef>;

Locations read_locations(OTF2_Reader* reader) {
  Locations locations;
  OTF2_GlobalDefReader* definitions = OTF2_Reader_GetGlobalDefReader(reader);
  OTF2_GlobalDefReaderCallbacks* callbacks = OTF2_GlobalDefReaderCallbacks_New();
  OTF2_GlobalDefReaderCallbacks_SetLocationCallback(
      callbacks, [](void* user_data, OTF2_LocationRef id, auto...) -> OTF2_CallbackCode {
        static_cast<Locations*>(user_data)->push_back(id);
        return OTF2_CALLBACK_SUCCESS;
      });
  OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, &locations);
  OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
  std::uint64_t count = 0;
  OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &count);
  return locations;
}

OTF2_EvtReaderCallbacks* make_empty_callbacks() {
  OTF2_EvtReaderCallbacks* callbacks = OTF2_EvtReaderCallbacks_New();
  const auto ignore_record = [](auto...) -> OTF2_CallbackCode { return OTF2_CALLBACK_SUCCESS; };
  OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetMpiSendCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetMpiRecvCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetMpiIsendCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetMpiCollectiveBeginCallback(callbacks, ignore_record);
  OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(callbacks, ignore_record);
  return callbacks;
}

OTF2_Reader* open_reader(const char* anchor) {
  OTF2_Reader* reader = OTF2_Reader_Open(anchor);
  if (reader != nullptr) OTF2_Reader_SetSerialCollectiveCallbacks(reader);
  return reader;
}

std::uint64_t read_events(const char* anchor, const Locations& locations) {
  // A reader searches its locations linearly, so each takes only some.
  constexpr std::size_t batch_size = 256;
  OTF2_EvtReaderCallbacks* callbacks = make_empty_callbacks();
  std::uint64_t total = 0;
  for (std::size_t first = 0; first < locations.size(); first += batch_size) {
    const std::size_t last = std::min(first + batch_size, locations.size());
    OTF2_Reader* reader = open_reader(anchor);
    for (std::size_t location_index = first; location_index < last; ++location_index)
      OTF2_Reader_SelectLocation(reader, locations[location_index]);
    OTF2_Reader_OpenDefFiles(reader);
    OTF2_Reader_OpenEvtFiles(reader);
    for (std::size_t location_index = first; location_index < last; ++location_index) {
      OTF2_EvtReader* events = OTF2_Reader_GetEvtReader(reader, locations[location_index]);
      std::uint64_t count = 0;
      if (OTF2_DefReader* local = OTF2_Reader_GetDefReader(reader, locations[location_index])) {
        OTF2_Reader_ReadAllLocalDefinitions(reader, local, &count);
        OTF2_Reader_CloseDefReader(reader, local);
      }
      if (events == nullptr) continue;
      OTF2_Reader_RegisterEvtCallbacks(reader, events, callbacks, nullptr);
      OTF2_Reader_ReadAllLocalEvents(reader, events, &count);
      OTF2_Reader_CloseEvtReader(reader, events);
      total += count;
    }
    OTF2_Reader_Close(reader);
  }
  OTF2_EvtReaderCallbacks_Delete(callbacks);
  return total;
}

}  // namespace

int main(int argc, char** argv) {
  OTF2_Reader* reader = argc == 2 ? open_reader(argv[1]) : nullptr;
  if (reader == nullptr) {
    std::fputs("usage: kappa-bare-read ANCHOR_FILE\n", stderr);
    return 2;
  }
  const Locations locations = read_locations(reader);
  OTF2_Reader_Close(reader);
  std::printf("%" PRIu64 "\n", read_events(argv[1], locations));
}
