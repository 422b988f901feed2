#include "templates/recipe/recipe.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "templates/recipe/plan.h"

namespace bulkhead::recipe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

Recipe RecipeOf(const std::string& dockerfile, std::string_view rest_of_spec = "{}") {
  auto spec = FromJson<TemplateBuildSpec>(rest_of_spec);
  spec.set_dockerfile(dockerfile);
  spec.set_context("files");
  return MakeRecipe(spec);
}

Plan PlanOf(const std::string& dockerfile, std::string_view rest_of_spec = "{}",
            std::string_view inherited = "{}") {
  return MakePlan(RecipeOf(dockerfile, rest_of_spec), FromJson<TemplateSettings>(inherited));
}

std::string Summary(const Plan& plan) {
  std::string summary = ToCanonicalBinary(plan.settings);
  for (const Step& step : plan.steps) summary += step.Identity();
  return summary;
}

std::string Refusal(const std::string& dockerfile, std::string_view rest_of_spec = "{}") {
  try {
    PlanOf(dockerfile, rest_of_spec);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Code::kInvalidArgument);
    return error.what();
  }
  return "accepted";
}

Variables VariablesAfter(const std::string& lines) {
  const Plan plan = PlanOf("FROM base\n" + lines);
  return {plan.settings.env().begin(), plan.settings.env().end()};
}

TEST(Dockerfile, MeansTheSameHoweverItWasSaved) {
  const std::string clean = "FROM base\nENV A=1 B=2\nRUN echo one two\nCMD [\"serve\", \"é\"]\n";
  const std::string expected = Summary(PlanOf(clean));
  for (const std::string& variant : {
           ReplaceAll(clean, "\n", "\r\n"),
           ReplaceAll(clean, "\n", "\r"),
           "\uFEFF" + clean,
           std::string(Trim(clean)),
           std::string("# syntax=docker/dockerfile:1\n\n  from base as only\nenv\tA=1 \\  \r\n  # "
                       "why\n\n  B=2\n"
                       "Run echo one \\\ntwo\ncmd [ \"serve\",\\\n \"\\u00e9\" ]\n# the end \\"),
           std::string("# escape=`\nFROM base\nENV A=1 `\n B=2\nRUN echo one `\ntwo\nCMD "
                       "[\"serve\", \"é\"]"),
       }) {
    EXPECT_EQ(Summary(PlanOf(variant)), expected) << Quote(variant);
  }
}

TEST(Dockerfile, RefusesWhatItDoesNotDoByLineNumber) {
  for (const auto& [lines, message] : std::map<std::string, std::string>{
           {"RUN a \\\n  b\nEXPOSE 80", "line 4: \"EXPOSE\" is not supported"},
           {"add a b", "line 2: \"ADD\" is not supported"},
           {"KIND_UNSPECIFIED x", "line 2: \"KIND_UNSPECIFIED\" is not supported"},
           {"\nFROM other", "line 3: a recipe has one FROM"},
           {"COPY --from=build a b", "line 2: COPY does not support \"--from=build\""},
           {"RUN --mount=type=cache,target=/x true", "line 2: RUN does not support"},
           {"RUN cat <<EOF\nx\nEOF", "line 2: RUN does not support here-documents"},
           {"COPY one", "line 2: COPY needs a source and a destination"},
           {"COPY --chmod=u+x a b", "line 2: --chmod takes an octal mode"},
           {"ENV A=\"open", "lacks a closing \""},
           {"ENV A=1 B", "line 2: ENV needs NAME=VALUE"},
           {"ENV A=${B%c}", "line 2"},
           {"RUN", "line 2: RUN needs an argument"},
           {std::string("RUN a\0", 6), "line 2: it holds a NUL"},
       }) {
    EXPECT_THAT(Refusal("FROM base\n" + lines), HasSubstr(message));
  }
  EXPECT_THAT(Refusal("RUN true\nFROM base"), HasSubstr("line 1: only ARG may come before FROM"));
  EXPECT_THAT(Refusal("# nothing"), HasSubstr("no FROM"));
  EXPECT_EQ(Refusal("FROM base\nRUN echo $((1 << 2)) '<<EOF' <<<text"), "accepted");
}

TEST(Dockerfile, ACommandIsForTheShellUnlessItIsAnArrayOfStrings) {
  const Plan plan =
      PlanOf("FROM base\nRUN [\"echo\", \"$HOME\"]\nRUN [ -d / ] && echo 'a # b'\nRUN ['x']");
  EXPECT_THAT(plan.steps.at(0).words, ElementsAre("echo", "$HOME"));
  EXPECT_THAT(plan.steps.at(1).words, ElementsAre("/bin/sh", "-c", "[ -d / ] && echo 'a # b'"));
  EXPECT_THAT(plan.steps.at(2).words, ElementsAre("/bin/sh", "-c", "['x']"));
  for (const std::string& text :
       {std::string(R"(["a"], "words": ["b"])"), std::string(R"(["a", ["b"]])"),
        std::string(R"(["a", 1])"), std::string(100'000, '[') + std::string(100'000, ']')}) {
    EXPECT_THAT(PlanOf("FROM base\nRUN " + text).steps.at(0).words,
                ElementsAre("/bin/sh", "-c", text));
  }
}

TEST(Dockerfile, IsRefusedByItsSizeBeforeItIsSplitIntoLines) {
  EXPECT_THAT(Refusal("FROM base" + std::string(1 << 20, '\n')), HasSubstr("over 1 MiB"));
}

TEST(Dockerfile, ExpandsQuotesAndVariablesAsDockerDoes) {
  EXPECT_THAT(VariablesAfter(R"(ENV A="x y" B=x\ y C='$A' D=\$A E="a\"b\c" F=)"),
              ElementsAre(Pair("A", "x y"), Pair("B", "x y"), Pair("C", "$A"), Pair("D", "$A"),
                          Pair("E", "a\"b\\c"), Pair("F", "")));
  EXPECT_THAT(
      VariablesAfter("ENV A one  two\nENV A=new B=$A C=${N:-none} D=${A:+set}${N:+no} E=5$"),
      ElementsAre(Pair("A", "new"), Pair("B", "one  two"), Pair("C", "none"), Pair("D", "set"),
                  Pair("E", "5$")));
  EXPECT_THAT(VariablesAfter("ENV PATH=/opt/bin:$PATH").at("PATH"),
              HasSubstr("/opt/bin:/usr/local/sbin:"));
}

TEST(Dockerfile, AnArgumentReachesTheStepsAfterItAndNoJob) {
  const std::string dockerfile =
      "ARG TAG=old\nARG UNSEEN=1\nFROM image:$TAG\nRUN a\nARG TAG\nARG OWN=2\nRUN b";
  constexpr std::string_view kSpec = R"({"buildArgs": {"TAG": "new", "UNDECLARED": "3"}})";
  EXPECT_EQ(FindOrigin(RecipeOf(dockerfile, kSpec)).location, "image:new");
  const Plan plan = PlanOf(dockerfile, kSpec);
  EXPECT_THAT(plan.steps.at(0).variables, testing::IsEmpty());
  EXPECT_THAT(plan.steps.at(1).variables, ElementsAre(Pair("OWN", "2"), Pair("TAG", "new")));
  EXPECT_TRUE(plan.settings.env().empty());
}

TEST(Dockerfile, HasDockersPlatformArguments) {
  const std::string dockerfile =
      "ARG TARGETOS\nFROM --platform=$BUILDPLATFORM image:$TARGETOS-$BUILDARCH\nRUN a\n"
      "ARG TARGETARCH TARGETPLATFORM TARGETVARIANT BUILDOS=own\nRUN b";
  EXPECT_EQ(FindOrigin(RecipeOf(dockerfile)).location, "image:linux-amd64");
  const Plan plan = PlanOf(dockerfile);
  EXPECT_THAT(plan.steps.at(0).variables, testing::IsEmpty());
  EXPECT_THAT(plan.steps.at(1).variables,
              ElementsAre(Pair("BUILDOS", "own"), Pair("TARGETARCH", "amd64"),
                          Pair("TARGETPLATFORM", "linux/amd64"), Pair("TARGETVARIANT", "")));
  const Plan told = PlanOf(dockerfile, R"({"buildArgs": {"TARGETARCH": "x64"}})");
  EXPECT_EQ(told.steps.at(1).variables.at("TARGETARCH"), "x64");
  EXPECT_THAT(Refusal("FROM --platform=linux/arm64 base"),
              HasSubstr("line 1: templates are for linux/amd64, not \"linux/arm64\""));
}

TEST(Dockerfile, StepsFollowTheUserAndTheFolder) {
  const Plan plan = PlanOf(
      "FROM base\nRUN a\nWORKDIR /srv\nWORKDIR my app\nUSER app\nRUN b\n"
      "COPY --chown=app:app --chmod=750 [\"a b\", \"c\", \".\"]");
  EXPECT_EQ(plan.steps.at(0).user, "root");
  EXPECT_EQ(plan.steps.at(3).user, "app");
  EXPECT_EQ(plan.steps.at(3).folder, "/srv/my app");
  EXPECT_THAT(plan.steps.at(4).words, ElementsAre("a b", "c", "/srv/my app/"));
  EXPECT_EQ(plan.steps.at(4).user, "app:app");
  EXPECT_EQ(plan.steps.at(4).mode, 0750);
}

TEST(Recipe, SettingsAreInheritedUnlessGiven) {
  constexpr std::string_view kParent =
      R"({"memoryMib": 1024, "vcpus": 2, "preload": ["a"], "startCommand": ["old"], "readyCommand": ["old?"]})";
  const TemplateSettings settings =
      PlanOf("FROM x\nCMD [\"new\"]", R"({"settings": {"vcpus": 4, "preload": ["b"]}})", kParent)
          .settings;
  EXPECT_EQ(settings.memory_mib(), 1024);
  EXPECT_EQ(settings.vcpus(), 4);
  EXPECT_THAT(settings.preload(), ElementsAre("a", "b"));
  EXPECT_THAT(settings.start_command(), ElementsAre("new"));
  EXPECT_TRUE(settings.ready_command().empty());
  EXPECT_THAT(Refusal("FROM x", R"({"settings": {"memoryMib": 2}})"),
              HasSubstr("\"memoryMib\" is 2"));
  EXPECT_THAT(Refusal("FROM x", R"({"settings": {"preload": ["a; b"]}})"),
              HasSubstr("not a module"));
}

TEST(Recipe, PackagesAreArgumentsAndNeverShellText) {
  const Plan plan = PlanOf("", R"json({"pip": ["a>=1; $(reboot)"]})json");
  EXPECT_EQ(plan.steps.at(0).words.back(), "a>=1; $(reboot)");
  EXPECT_THAT(plan.steps.at(0).words.at(2), testing::Not(HasSubstr("reboot")));
  EXPECT_THAT(Refusal("", R"({"apt": ["--force-yes"]})"), HasSubstr("not a package"));
}

TEST(Recipe, FromNamesATemplateARegistryOrAFile) {
  const auto origin = [](const std::string& name) {
    const Origin found = FindOrigin(RecipeOf("FROM " + name));
    return Format("{}|{}|{}", found.transport, found.location, found.image);
  };
  EXPECT_EQ(origin("registry.test:5000/a/b:1"), "|registry.test:5000/a/b:1|");
  EXPECT_EQ(origin("registry.test:5000/a:1@sha256:ab"), "|registry.test:5000/a@sha256:ab|");
  EXPECT_EQ(origin("registry.test:5000/a@sha256:ab"), "|registry.test:5000/a@sha256:ab|");
  EXPECT_EQ(origin("docker://a:1@sha256:ab"), "docker|a@sha256:ab|");
  EXPECT_EQ(origin("docker://base"), "docker|base|");
  EXPECT_EQ(origin("oci:layout:v1"), "oci|layout|v1");
  EXPECT_EQ(origin("docker-archive:'my image.tar'"), "docker-archive|my image.tar|");
}

}  // namespace
}  // namespace bulkhead::recipe
