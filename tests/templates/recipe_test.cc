#include "templates/recipe/recipe.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "templates/recipe/file_mode.h"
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

// Its steps refer to no stage that still exists.
Plan PlanOf(const std::string& dockerfile, std::string_view rest_of_spec = "{}",
            std::string_view inherited = "{}") {
  const Recipe recipe = RecipeOf(dockerfile, rest_of_spec);
  const Stages stages(recipe);
  return MakePlan(stages, stages.target(), FromJson<TemplateSettings>(inherited));
}

Origin FindOrigin(const Recipe& recipe) { return Stages(recipe).target().origin; }

// Each by its name, or else its origin.
std::vector<std::string> StagesBuilt(const std::string& dockerfile,
                                     std::string_view rest_of_spec = "{}") {
  const Recipe recipe = RecipeOf(dockerfile, rest_of_spec);
  const Stages stages(recipe);
  std::vector<std::string> names;
  for (const Stage* stage : stages.needed())
    names.push_back(stage->name.empty() ? stage->origin.location : stage->name);
  return names;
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
           {"RUN a \\\n  b\nEXPORT 80", "line 4: \"EXPORT\" is not an instruction"},
           {"KIND_UNSPECIFIED x", "line 2: \"KIND_UNSPECIFIED\" is not an instruction"},
           {"ONBUILD FROM x", "line 2"},
           {"COPY --form=build a b", "line 2: COPY does not take \"--form=build\""},
           {"COPY --from=later a b\nFROM base AS later",
            "line 2: the stage \"later\" must come before"},
           {"COPY --from=0 a b", "line 2: the stage \"0\" must come before"},
           {"COPY --from=$UNSET a b", "line 2: it names nothing"},
           {"FROM a AS x\nFROM b AS X", "line 3: two stages are named"},
           {"COPY https://files.test/a b", "line 2: COPY takes no URL"},
           {"ADD --checksum=sha256:00 a b", "line 2: --checksum is for a URL"},
           {"RUN --mount=type=disk,target=/x true", "line 2: there is no type of mount \"disk\""},
           {"RUN --mount=type=cache true", "line 2: --mount needs a target"},
           {"RUN --mount=type=cache,taget=/x true", "line 2: --mount does not take \"taget\""},
           {"RUN --mount=type=secret,id=key,required true", "line 2: it needs the secret \"key\""},
           {"RUN --mount=type=ssh,required=true true", "line 2: a build has no SSH agent"},
           {"RUN cat <<EOF\nx\n EOF", "line 2: no line ends the here-document \"EOF\""},
           {"SHELL /bin/bash -c", "line 2: SHELL takes an array"},
           {"COPY one", "line 2: COPY needs a source and a destination"},
           {"COPY --chmod=888 a b", "line 2: \"888\" is not a mode"},
           {"ENV A=\"${B:?give it}\"", "line 2: B is not set: \"give it\""},
           {"ENV A=\"open", "lacks a closing \""},
           {"ENV A=1 B", "line 2: ENV needs NAME=VALUE"},
           {"ENV A=${B^^}", "line 2"},
           {"RUN", "line 2: RUN needs an argument"},
           {std::string("RUN a\0", 6), "line 2: it holds a NUL"},
       }) {
    EXPECT_THAT(Refusal("FROM base\n" + lines), HasSubstr(message));
  }
  EXPECT_THAT(Refusal("RUN true\nFROM base"), HasSubstr("line 1: only ARG may come before FROM"));
  EXPECT_THAT(Refusal("# nothing"), HasSubstr("no FROM"));
  EXPECT_EQ(Refusal("FROM base\nRUN echo $((1 << 2)) '<<EOF' <<<text"), "accepted");
  EXPECT_THAT(Refusal("FROM base\nCOPY a\nRUN true\nRNU true"),
              testing::MatchesRegex("Dockerfile line 2: .*\nDockerfile line 4: .*"));
  EXPECT_THAT(Refusal("FROM base", R"({"target": "absent"})"), HasSubstr("is no stage"));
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
  EXPECT_THAT(plan.steps.at(4).files.at(0).sources.patterns(), ElementsAre("a b", "c"));
  EXPECT_THAT(plan.steps.at(4).words, ElementsAre("/srv/my app/"));
  EXPECT_EQ(plan.steps.at(4).user, "app:app");
  EXPECT_EQ(plan.steps.at(4).mode, "750");
}

TEST(Dockerfile, TrimsAndReplacesInVariables) {
  EXPECT_THAT(VariablesAfter("ARG V=1.22.3\nENV A=${V%.*} B=${V%%.*} C=${V#*.} D=${V##*.} "
                             "E=${V/./-} F=${V//./} G=${V/2*3/x}"),
              ElementsAre(Pair("A", "1.22"), Pair("B", "1"), Pair("C", "22.3"), Pair("D", "3"),
                          Pair("E", "1-22.3"), Pair("F", "1223"), Pair("G", "1.x")));
}

TEST(Dockerfile, CannotExpandWithoutBound) {
  std::string copies = "FROM base\nENV A=" + std::string(90'000, 'a') + "\nLABEL";
  for (int i = 0; i < 1000; ++i) copies += Format(" l{}=$A", i);
  EXPECT_THAT(Refusal(copies), HasSubstr("expands too far"));
  EXPECT_THAT(Refusal("FROM base\nENV A=" + std::string(90'000, 'a') + "\nENV B=${A//*b/c}"),
              HasSubstr("expands too far"));
}

TEST(Dockerfile, BuildsOnlyTheStagesThatTheTargetReads) {
  const std::string dockerfile = R"(FROM base AS Tools
FROM --platform=linux/arm64 other AS unused
FROM tools AS build
COPY --from=images.test/jq:1 /jq /bin/
FROM base AS assets
FROM base
RUN --mount=from=assets,target=/a true
COPY --from=2 /out /)";
  EXPECT_THAT(StagesBuilt(dockerfile), ElementsAre("assets", "images.test/jq:1", "build", "base"));
  EXPECT_THAT(StagesBuilt(dockerfile, R"({"target": "BUILD"})"),
              ElementsAre("images.test/jq:1", "build"));
  const Plan plan = PlanOf(dockerfile, R"({"target": "tools", "pip": ["plum"]})");
  EXPECT_EQ(plan.steps.at(0).words.back(), "plum");
}

TEST(Dockerfile, ReadsHereDocuments) {
  const Plan plan =
      PlanOf(ReplaceAll("FROM base\nARG A=1\nRUN <<EOF\n# kept\n\necho a \\\nEOF\n"
                        "RUN cat <<-'A' >a; cat << B\n\t$x\n\tA\ny\nB\n"
                        "COPY <<one <<'two' /\n'$A'\none\n$A\ntwo\n",
                        "\n", "\r\n"));
  EXPECT_EQ(plan.steps.at(0).words.back(), "# kept\n\necho a \\\n");
  EXPECT_EQ(plan.steps.at(1).words.back(), "cat <<-'A' >a; cat << B\n\t$x\n\tA\ny\nB");
  EXPECT_EQ(plan.steps.at(2).files.at(0).given.data(), "'1'\n");
  EXPECT_EQ(plan.steps.at(2).files.at(1).given.data(), "$A\n");
}

TEST(Dockerfile, StartsItsCmdButAnEntrypointOnlyOnRequest) {
  const auto started = [](const std::string& lines, std::string_view spec = "{}") {
    return Join(
        PlanOf("FROM x\n" + lines, spec, R"({"image": {"entrypoint": ["e"], "cmd": ["c"]}})")
            .settings.start_command(),
        " ");
  };
  constexpr std::string_view kAsked = R"({"runEntrypoint": true})";
  EXPECT_EQ(started(""), "");
  EXPECT_EQ(started("", kAsked), "e c");
  EXPECT_EQ(started("CMD serve"), "/bin/sh -c serve");
  EXPECT_EQ(started("CMD serve", R"({"runEntrypoint": false})"), "");
  EXPECT_EQ(started("ENTRYPOINT [\"tool\"]\nCMD [\"--help\"]"), "");
  EXPECT_EQ(started("CMD [\"--help\"]\nENTRYPOINT [\"tool\"]", kAsked), "tool --help");
  EXPECT_EQ(started("SHELL [\"bash\", \"-ec\"]\nENTRYPOINT tool", kAsked), "bash -ec tool");
}

TEST(Dockerfile, ChmodIsOctalOrSymbolic) {
  EXPECT_EQ(ChangeMode(S_IFREG | 0644, "04755"), S_IFREG | 04755);
  EXPECT_EQ(ChangeMode(S_IFREG | 0600, "+x"), S_IFREG | 0711);
  EXPECT_EQ(ChangeMode(S_IFREG | 0666, "u=rwX,go=rX"), S_IFREG | 0644);
  EXPECT_EQ(ChangeMode(S_IFDIR | 0700, "a+rX,u-w"), S_IFDIR | 0555);
}

TEST(Recipe, OnlyWhatItsStagesReadIsUploaded) {
  const Recipe recipe = RecipeOf(R"(FROM base AS unused
COPY never .
FROM oci:layout
ADD a.tar https://files.test/$NAME /
COPY --from=base /etc /
RUN --mount=type=cache,target=/c --mount=src=go.mod,target=/m true)");
  EXPECT_THAT(ContextSources(Stages(recipe)), ElementsAre("layout", "a.tar", "go.mod"));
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
