#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cstdlib>

#include "base/input_error.h"
#include "base/temporary_directory.h"
#include "pattern-rules/language/rule_base.h"
#include "tests/pattern-rules/diagnosed.h"

namespace kappa::pattern_rules {
namespace {

std::string format_rule(const std::string& id, const std::string& refines, const std::string& when,
                        const std::string& advice = "Change it.") {
  return fmt::format(
      "[[rule]]\nid = '{}'\nrefines = '{}'\nwhen = '{}'\ntitle = 'Mine'\nadvice = '{}'\n", id,
      refines, when, advice);
}

/// Returns the error from loading a rule file with `text`, without its directory, or "accepted".
std::string get_load_error(const std::string& text) {
  const RuleFile file{text};
  try {
    load_rules(built_in_rules, {&file.path, 1});
  } catch (const base::InputError& error) {
    return absl::StrReplaceAll(error.what(), {{file.directory.get_path().string() + "/", ""}});
  }
  return "accepted";
}

/// Rank 1 waits at one call: 10 ms for a small message, 20 for a large one and 40 for tag 7.
struct ThreeMessageBuilder : TraceBuilder {
  ThreeMessageBuilder() : TraceBuilder{2} {
    for (const auto& [delay, options] :
         {std::pair{10ms, MpiArguments{1, 8}}, {20ms, {2, 4096}}, {40ms, {7, 4096}}}) {
      get_rank(0).add_compute("fill", delay).add_send(1, options);
      get_rank(1).add_receive(0, options);
    }
  }
};

const std::string manual = read_file_text(KAPPA_SOURCE_DIR "/docs/rules.md");

TEST_CASE("the manual's example takes the waits that it describes, however the file was saved") {
  const std::size_t begin = manual.find("```toml\n") + 8;
  const std::string example = manual.substr(begin, manual.find("```", begin) - begin);
  ThreeMessageBuilder builder;
  for (const std::string& text :
       {example, "\xEF\xBB\xBF" + absl::StrReplaceAll(example, {{"\n", "\r\n"}})}) {
    const DiagnosedTrace result{builder.write_archive(), {.rules = text}};
    CHECK(result.get_lost_ms("late-large-message") == make_approx(20));
    CHECK(result.get_lost_ms("late-sender") == make_approx(50));
    const Finding& finding = result.get_finding("late-large-message");
    CHECK(finding.advice.at(0).text == "Send it in pieces as they become ready.");
    CHECK(finding.advice.at(1).id == "hoist-send");
    CHECK(result.trace.get_region(finding.causes.at(0).path).name == "fill");
  }
}

TEST_CASE("the manual lists every fact and every rule") {
  for (const FactInfo& fact : fact_table) {
    CHECK_MESSAGE(manual.find(fmt::format("| `{}` | {} |", fact.name, fact.meaning)) != manual.npos,
                  fact.name);
  }
  const auto base = load_rules(built_in_rules, {});
  for (const Rule& rule_definition : base->get_rules()) {
    CHECK_MESSAGE(manual.find("| `" + rule_definition.id + "` |") != manual.npos,
                  rule_definition.id);
    CHECK(!rule_definition.explanation.empty());
    CHECK_MESSAGE((!rule_definition.hints.empty() || rule_definition.is_cost_kind()),
                  rule_definition.id);
  }
}

TEST_CASE("one condition may ask about the wait, its site, its causes and the run") {
  ThreeMessageBuilder builder;
  const auto get_lost_ms = [&](const std::string& when) {
    return DiagnosedTrace{builder.write_archive(),
                          {.rules = format_rule("mine", "late-sender", when)}}
        .get_lost_ms("mine");
  };
  CHECK(get_lost_ms("tag == 7 && count == 3 && cause_serial > 0.9 && ranks == 2") ==
        make_approx(40));
  CHECK(get_lost_ms("tag == 7 && count == 1") == 0);
  CHECK(get_lost_ms("wait_s < 0.03 && rank == 1 && partner_rank == 0") == make_approx(30));
  CHECK(get_lost_ms("!(bytes > 8) || tag == 2") == make_approx(30));
  CHECK(get_lost_ms("share && !polls") == make_approx(70));
  CHECK(get_lost_ms("0 / 0") == 0);
}

TEST_CASE("a user's rule comes before a built-in one, and the most specific of the user's wins") {
  const auto get_top_rule = [](const std::string& rules) {
    return DiagnosedTrace{get_reference_trace_path("wrong_order_same_source"), {.rules = rules}}
        .get_top_finding()
        .rule;
  };
  CHECK(get_top_rule(format_rule("broad", "late-sender", "1")) == "broad");
  CHECK(get_top_rule(format_rule("broad", "late-sender", "ranks > 2")) == "wrong-order");
  CHECK(get_top_rule(format_rule("first", "late-sender", "1") +
                     format_rule("second", "late-sender", "1")) == "first");
  CHECK(get_top_rule(format_rule("narrow", "broad", "1") +
                     format_rule("broad", "late-sender", "1")) == "narrow");
  CHECK(get_top_rule(format_rule("unmet", "blocked-sender", "1")) == "wrong-order");
  CHECK(get_top_rule(format_rule("wrong-order", "late-sender", "false")) == "late-sender");
}

TEST_CASE("facts are filled into advice, and what needs the source is left") {
  ThreeMessageBuilder builder;
  const DiagnosedTrace result{
      builder.write_archive(),
      {.rules = format_rule("mine", "late-sender", "tag == 2",
                            "{losers}: {bytes} in {function}, {count} { x }")}};
  CHECK(result.get_advice("mine", "mine").text == "rank 1: 4 KiB in {function}, 1 { x }");
}

TEST_CASE("a rule may take a hint from another") {
  const auto format_referencing_rule = [](const std::string& id) {
    return format_rule("mine", "late-sender", "1") + "[[rule.hint]]\nfrom = 'wait-at-nxn'\nid = '" +
           id + "'\n";
  };
  ThreeMessageBuilder builder;
  CHECK(DiagnosedTrace{builder.write_archive(), {.rules = format_referencing_rule("spread-work")}}
            .get_advice("mine", "spread-work")
            .text.starts_with("Only rank 0 runs"));
  CHECK(get_load_error(format_referencing_rule("spread-wrk"))
            .ends_with("Did you mean 'spread-work'?"));
  CHECK(get_load_error(format_referencing_rule("spread-work") + "when = '1'\n")
            .ends_with("no other key but 'id'."));
}

TEST_CASE("a mistake is reported with its file, its line and the nearest valid name") {
  CHECK(get_load_error(format_rule("a", "late-sendr", "1")) ==
        "my rules.toml:3: there is no wait kind or rule 'late-sendr'. Did you mean 'late-sender'?");
  CHECK(get_load_error(format_rule("a", "late-sender", "byts > 1")) ==
        "my rules.toml:4: there is no fact 'byts'. Did you mean 'bytes'?");
  CHECK(get_load_error(format_rule("a", "late-sender", "tag = 1")) ==
        "my rules.toml:4: '=' does not compare. Did you mean '=='?");
  CHECK(get_load_error(format_rule("a", "late-sender", "1", "{bufer}")) ==
        "my rules.toml:6: there is no placeholder 'bufer'. Did you mean 'buffer'?");
  CHECK(get_load_error("[[rule]]\nid = 'a'\nwhem = '1'\n") ==
        "my rules.toml:3: there is no key 'whem'. Did you mean 'when'?");
  CHECK(get_load_error("\n[[rule]]\nid = 'a'\ntitle = 'b'\n") ==
        "my rules.toml:2: 'refines' is missing.");
  CHECK(get_load_error("[[rule]]\nid = 4\n") == "my rules.toml:2: 'id' must be text in quotes.");
  CHECK(get_load_error("[rule]\nid = 'a'\n") ==
        "my rules.toml:1: each rule begins with [[rule]], in double brackets.");
  CHECK(get_load_error(format_rule("a", "late-sender", "tag > 1, tag < 5"))
            .starts_with("my rules.toml:4: a comma"));
  CHECK(get_load_error(format_rule("a", "late-sender", "tag >"))
            .starts_with("my rules.toml:4: cannot read"));
  CHECK(get_load_error(format_rule("a", "late-sender", "tag > 1 and tag < 5")) ==
        "my rules.toml:4: there is no operator 'and'. Did you mean '&&'?");
  CHECK(get_load_error("[[rule]]\nid = 'a\n").starts_with("my rules.toml:2: "));
  CHECK(get_load_error(format_rule("a", "b", "1") + format_rule("b", "a", "1"))
            .ends_with("refines itself, directly or through others."));
  CHECK(
      get_load_error(format_rule("a", "late-sender", "1") + format_rule("a", "late-sender", "1")) ==
      "my rules.toml:8: the rule 'a' is already defined at my rules.toml:1.");
}

TEST_CASE("kappa rules lists the rules and explains one") {
  const base::TemporaryDirectory directory;
  const auto run_rules_command = [&](const std::string& arguments, int status) {
    const std::string file = directory.get_path() / "out";
    const std::string command =
        fmt::format("'{}/bin/kappa' rules {} >'{}' 2>&1", KAPPA_BINARY_DIR, arguments, file);
    CHECK(WEXITSTATUS(std::system(command.c_str())) == status);
    return read_file_text(file);
  };
  CHECK(run_rules_command("", 0).contains("omp-loop-imbalance"));
  CHECK(run_rules_command("wrong-order", 0).contains("older_message_pending"));
  CHECK(run_rules_command("--facts", 0).contains("mean_bytes"));
  const RuleFile user_file{format_rule("mine", "late-sender", "1")};
  const std::string pipe_command =
      fmt::format("cat '{}' | '{}/bin/kappa' rules mine --rules /dev/stdin | grep -q Mine",
                  user_file.path.string(), KAPPA_BINARY_DIR);
  CHECK(std::system(pipe_command.c_str()) == 0);
  CHECK(run_rules_command("wrong-ordr", 2).contains("Did you mean 'wrong-order'?"));
}

}  // namespace
}  // namespace kappa::pattern_rules
