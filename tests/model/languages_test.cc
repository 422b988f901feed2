#include "model/languages.h"

#include "model/config.h"
#include "model/program.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

Config WithRows(const std::string& rows) { return ParseConfig(rows, "test.toml", {}); }

TEST(Languages, TheBuiltInRowsPassTheChecksOfAnOperators) {
  Config config;
  for (const auto& [name, row] : AllLanguages(Config::default_instance()))
    (*config.mutable_languages())[name] = *row;
  EXPECT_EQ(config.languages_size(), 13);
  EXPECT_NO_THROW(CheckLanguages(config));
}

TEST(Languages, AnOperatorsRowAddsOneOrReplacesOne) {
  const Config config = WithRows(R"(
      [languages.lua]
      filename = "main.lua"
      extensions = ["lua"]
      run = ["lua", "{file}"]
      packages = ["lua5.4"]
      [languages.go]
      filename = "main.go"
      run = ["go", "run", "{file}"]
      template = "ours")");
  EXPECT_EQ(LanguageOfFile(config, "A.LUA"), "lua");
  EXPECT_EQ(TemplateOfLanguage("lua", GetLanguage(config, "lua")), "lang-lua");
  EXPECT_EQ(TemplateOfLanguage("go", GetLanguage(config, "go")), "ours");
  EXPECT_FALSE(LanguageOfTemplate(config, "lang-go"));
}

TEST(Languages, ABadRowIsNamed) {
  for (const auto& [keys, cause] :
       {std::pair{"", "`run` is missing"},
        {"run = ['lua']", R"(must be "{file}")"},
        {"compile = ['cc', '{file}']\nrun = ['{file}']", "the file is gone"},
        {"run = ['{file}']\nextensions = ['.x']", "without their dots"},
        {"run = ['{file}']\nsetup = 'true'", "or else `packages`"}}) {
    const std::string rows = Format("[languages.x]\nfilename = 'main.x'\n{}", keys);
    EXPECT_THAT(ErrorOf([&] { CheckLanguages(WithRows(rows)); }),
                AllOf(HasSubstr("languages.x: "), HasSubstr(cause)));
  }
}

TEST(Languages, AFilenameIsNeverAnOptionOrAPlaceholder) {
  const Config::Language& java = GetLanguage(Config::default_instance(), "java");
  JobSpec spec;
  for (const char* name : {"-d.java", "@list.java", "Main.txt"}) {
    spec.set_filename(name);
    EXPECT_EQ(ScriptName(spec, java), "Main.java");
  }
  EXPECT_EQ(Expand(java.compile(), {.script = "{out}.java"}).back(), "{out}.java");
  EXPECT_EQ(Expand(java.run(), {.script = "{out}.java"}).back(), "{out}");
}

}  // namespace
}  // namespace bulkhead
