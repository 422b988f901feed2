// The languages that `code` may be in: the rows of languages.toml, and the operator's.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/config.pb.h"

namespace bulkhead {

// With a language's name, it names the template that is built from that language's row.
constexpr std::string_view kLanguageTemplatePrefix = "lang-";

std::map<std::string, const Config::Language*> AllLanguages(const Config& config);
// These throw kInvalidArgument, with what there is instead.
const Config::Language& GetLanguage(const Config& config, const std::string& name);
std::string LanguageOfFile(const Config& config, const std::string& filename);

bool IsFileOf(const Config::Language& language, const std::string& filename);

// The template of a job that names none.
std::string TemplateOfLanguage(const std::string& name, const Config::Language& language);
// Null unless the template is built from a row.
const Config::Language* LanguageOfTemplate(const Config& config, std::string_view name);

// Throws kInvalidArgument, naming the key.
void CheckLanguages(const Config& config);

}  // namespace bulkhead
