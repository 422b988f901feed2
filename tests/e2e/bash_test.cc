#include <set>

#include "tests/e2e/parked_test.h"

namespace bulkhead {
namespace {

class ParkedBash : public ParkedTest {
 protected:
  void ExpectAlike(const std::map<std::string, std::string>& scripts) {
    for (const auto& [name, code] : scripts) {
      JobSpec parked = Bash(code);
      parked.set_stdin("one\ntwo\n");
      ExpectSameAsFresh(name, parked, {"bash", "main.sh"});
    }
  }
};

TEST_F(ParkedBash, IsWhatRunsABashJobWithoutArgumentsOrVariables) {
  // It shows the variables that a process was started with.
  const JobSpec plain = Bash("grep -zc ^BASH_ENV= /proc/$$/environ; echo $1 $A");
  EXPECT_EQ(stack_.Run(plain).stdout(), "1\n\n");
  JobSpec with_argument = plain;
  with_argument.add_args("first");
  EXPECT_EQ(stack_.Run(with_argument).stdout(), "0\nfirst\n");
  JobSpec with_variable = plain;
  (*with_variable.mutable_env())["A"] = "set";
  EXPECT_EQ(stack_.Run(with_variable).stdout(), "0\nset\n");
}

TEST_F(ParkedBash, StartsInTheSameState) {
  ExpectAlike({
      {"parameters", R"(echo "$_" $? $0 $# $- $LINENO $SHLVL $PPID "${BASH_SOURCE[*]}" $PWD)"},
      {"variables", ": sets PIPESTATUS; compgen -v; compgen -A function; env | sort"},
      {"options", "set -o; shopt; trap; hash; umask; ulimit -a; id"},
      {"descriptors", "ls /proc/$$/fd; ls -A; read -r line; echo $line; cat"},
  });
}

TEST_F(ParkedBash, FailsTheSameWay) {
  ExpectAlike({
      {"missing command", "true\nzz_absent"},
      {"syntax error", "echo 1\nif then"},
      {"errexit", "set -eu; trap 'echo bye $?' EXIT; echo $absent"},
      {"stack", "f() { caller 0; echo ${FUNCNAME[*]} ${BASH_LINENO[*]}; }\nf; exit 259"},
      {"signal", "echo 1; kill -TERM $$"},
  });
}

TEST_F(ParkedBash, HasRandomNumbersAndAClockOfItsOwn) {
  std::set<std::string> draws;
  for (int i = 0; i < 4; ++i) {
    const std::string line =
        stack_.Run(Bash("echo $((SECONDS < 60)) $RANDOM$RANDOM$RANDOM")).stdout();
    EXPECT_THAT(line, StartsWith("1 "));
    draws.insert(line);
  }
  EXPECT_EQ(draws.size(), 4);
}

}  // namespace
}  // namespace bulkhead
