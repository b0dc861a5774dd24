// Which user, project and account a workload is charged to.
#include "ledger/office.hpp"

namespace gpuwhy::ledger {
namespace {

TEST(Payers, TheAdministratorsRulesComeBeforeAJobsWord) {
  const Settings settings = settings_from(R"(
    [[usage.rule]]
    group = "interns"
    project = "training"
    [[usage.rule]]
    namespace = "prod-*"
    labels = {team = "search"}
    account = "search"
    [usage.projects.training]
    account = "hr")");
  const auto payer = [&](const WorkloadFacts& facts) {
    return payer_of(facts, settings, [](const std::string& user) {
      return user == "ian" ? std::vector<std::string>{"staff", "interns"} : std::vector<std::string>{"staff"};
    });
  };
  EXPECT_EQ(payer({.user = "ian", .claimed_project = "moon"}), (Payer{"ian", "training", "hr"}));
  EXPECT_EQ(payer({.user = "ann", .claimed_project = "moon"}), (Payer{"ann", "moon", "staff"}));
  EXPECT_EQ(payer({.user = "ann", .slurm_account = "physics"}), (Payer{"ann", "physics", "physics"}));
  EXPECT_EQ(payer({.pod_namespace = "prod-eu", .labels = {{"team", "search"}}}),
            (Payer{"", "prod-eu", "search"}));
  EXPECT_EQ(payer({.pod_namespace = "dev", .labels = {{"project", "x"}, {"team", "search"}}}),
            (Payer{"", "x", "dev"}));
}

TEST(Payers, AJobsWordDoesNotMoveItsBillOffItsSlurmAccount) {
  const Settings settings = settings_from(R"(
    [usage]
    rule = [{job = "vision", user = "bob", project = "vision"}]
    projects = {vision = {account = "research"}, physics = {account = "science"}})");
  const auto account = [&](const char* user, const char* project, const char* slurm_account) {
    return payer_of({.user = user, .claimed_project = project, .slurm_account = slurm_account}, settings,
                    [](const std::string&) { return std::vector<std::string>(); })
        .account;
  };
  EXPECT_EQ(account("ann", "vision", "physics"), "physics");
  EXPECT_EQ(account("ann", "vision", ""), "research");
  EXPECT_EQ(account("ann", "", "physics"), "science");
  EXPECT_EQ(account("bob", "vision", "physics"), "research");
}

TEST(Payers, AUserKeepsTheirGroupsWhileTheDirectoryIsDown) {
  using Names = std::vector<std::string>;
  Names answer{"physics"};
  GroupCache cache([&](const std::string&) { return answer; });
  EXPECT_EQ(cache.of("ann", 0), Names{"physics"});
  answer = {};
  EXPECT_EQ(cache.of("ann", 700 * kNsPerSecond), Names{"physics"});
  answer = {"biology"};
  EXPECT_EQ(cache.of("ann", 701 * kNsPerSecond), Names{"physics"});
  EXPECT_EQ(cache.of("ann", 740 * kNsPerSecond), Names{"biology"});
  answer = {"law"};
  cache.expire();
  EXPECT_EQ(cache.of("ann", 741 * kNsPerSecond), Names{"law"});
}

}  // namespace
}  // namespace gpuwhy::ledger
