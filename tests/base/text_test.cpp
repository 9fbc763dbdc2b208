#include <doctest/doctest.h>

#include "base/text/number_formatting.h"
#include "base/text/plain_text.h"
#include "base/text/rank_list.h"
#include "base/text/text_layout.h"

namespace kappa::base {
namespace {

TEST_CASE("numbers keep three digits, and rounding moves them to the next unit") {
  CHECK(format_duration(0.15123) == "151 ms");
  CHECK(format_duration(0.99996) == "1.00 s");
  CHECK(format_duration(4321.4) == "4321 s");
  CHECK(format_duration(-2.5e-6) == "-2.50 us");
  CHECK(format_percent(0.031) == "3.1%");
  CHECK(format_percent(0.0999) == "10%");
  CHECK(format_percent(1e-5) == "<0.1%");
}

TEST_CASE("ranks are given as ranges, and a long list is cut short") {
  using Ranks = std::vector<std::uint32_t>;
  CHECK(format_ranks(Ranks{3}) == "rank 3");
  CHECK(format_ranks(Ranks{0, 1, 2, 7}) == "ranks 0-2, 7");
  CHECK(format_ranks(Ranks{0, 2, 4, 6, 8, 10, 12, 13}) == "ranks 0, 2, 4, 6, 8, 10 and 2 more");
}

TEST_CASE("bytes that are not UTF-8 are replaced, even at the end of the text") {
  CHECK(to_valid_utf8("caf\xE9 \xC3\xA9") == "caf\uFFFD \u00E9");
  CHECK(to_valid_utf8("cut \xE2\x82") == "cut \uFFFD");
  CHECK(to_printable("\x1b[2J\u009B") == "\\x1b[2J\\x9b");
}

TEST_CASE("Markdown takes no name for markup") {
  Page page{{.markdown = true}};
  page.add_table({{"name"}, {"operator|<b>*x*"}}, "l");
  CHECK(page.take_text() == "| name |\n|:--|\n| operator\\|\\<b\\>\\*x\\* |\n\n");
}

}  // namespace
}  // namespace kappa::base
