#include <doctest/doctest.h>

#include "source-mapper/frontend/source_tree.h"
#include "tests/source-mapper/scratch_directory.h"

using namespace kappa;
using namespace kappa::recommender;
namespace fs = std::filesystem;

namespace {

const std::string cases_directory = KAPPA_SOURCE_DIR "/tests/reference/scorep/";

/// A copy of a reference case's source, in the directory `src`.
struct CaseCopy : source_mapper::ScratchDirectory {
  explicit CaseCopy(const std::string& name)
      : name{name},
        original{source_mapper::read_file(cases_directory + name + "/" + name + ".c").value()} {
    write_file(get_source_file(), original);
  }
  std::string get_source_file() const { return "src/" + name + ".c"; }
  std::string read_text(const std::string& file) const {
    return source_mapper::read_file(path / file).value();
  }
  bool run_fix(const std::string& options) const {
    return run_command("'" KAPPA_BINARY_DIR "/bin/kappa' fix '" + cases_directory + name + "' " +
                       options + " > out 2> err");
  }

  std::string name;
  std::string original;
};

}  // namespace

TEST_CASE("kappa fix prints a diff and changes nothing, and --apply writes the same") {
  const CaseCopy copy{"subcomm_reversed"};
  REQUIRE(copy.run_fix("--source src"));
  CHECK(copy.read_text(copy.get_source_file()) == copy.original);
  CHECK(copy.read_text("err").contains("predicted gain"));
  REQUIRE(copy.run_command("cp -r src by-hand && patch -s -p1 -d by-hand < out"));

  fs::permissions(copy.path / copy.get_source_file(), fs::perms::owner_all);
  REQUIRE(copy.run_fix("--source src --apply"));
  CHECK(copy.read_text(copy.get_source_file()).contains("MPI_Isend"));
  CHECK(copy.read_text(copy.get_source_file()) == copy.read_text("by-hand/subcomm_reversed.c"));
  CHECK(fs::status(copy.path / copy.get_source_file()).permissions() == fs::perms::owner_all);

  SUBCASE("the old trace does not patch the new source") {
    REQUIRE(copy.run_fix("--source src"));
    CHECK(copy.read_text("out").empty());
    CHECK(copy.read_text("err").contains("has changed since the run"));
  }
}

TEST_CASE("with nothing to gain, the JSON holds an empty patch") {
  const CaseCopy copy{"balanced"};
  REQUIRE(copy.run_fix("--source src --format json"));
  CHECK(copy.read_text("out") == "{\"patch\":\"\",\"predicted_gain_s\":0.0}\n");
}

TEST_CASE("a hint with no patch says what is in the way") {
  const CaseCopy copy{"blocked_sender_chain"};
  REQUIRE(copy.run_fix("--source src"));
  CHECK(copy.read_text("out").empty());
  CHECK(copy.read_text("err").contains("writes `token`"));
}

TEST_CASE("--apply does not follow a link out of the source directory") {
  const CaseCopy copy{"subcomm_reversed"};
  REQUIRE(copy.run_command("mkdir links && ln -s ../src/subcomm_reversed.c links/"));
  REQUIRE(copy.run_fix("--source links --apply"));
  CHECK(copy.read_text(copy.get_source_file()) == copy.original);
  CHECK(copy.read_text("err").contains("outside the source directory"));
}

TEST_CASE("kappa fix needs --source") {
  const CaseCopy copy{"subcomm_reversed"};
  CHECK_FALSE(copy.run_fix("--apply"));
  CHECK(copy.read_text("err").contains("--source"));
}
