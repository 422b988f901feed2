#include "templates/recipe/stages.h"

#include "base/text/text.h"
#include "templates/recipe/dockerfile.h"
#include "templates/recipe/mount.h"
#include "templates/recipe/step.h"

namespace bulkhead::recipe {

Stages::Stages(const Recipe& recipe) : recipe_(recipe) {
  for (const auto& [name, value] : PlatformArguments()) Declare(Format("{}={}", name, value));
  for (const Instruction& instruction : recipe.instructions()) {
    At(instruction, [&] {
      if (instruction.kind() == Instruction::FROM) return Begin(instruction);
      if (written_.empty()) {
        for (const std::string& word : instruction.words())
          Declare(expander_.Word(word, arguments_));
      } else if (instruction.on_build()) {
        triggers_[&written_.back()].push_back(&instruction);
      } else {
        Add(instruction);
      }
    });
  }
  if (written_.empty()) Fail(Code::kInvalidArgument, "the recipe has no FROM");
  Need(written_.back());
}

void Stages::Declare(const std::string& word) {
  const std::string name(Cut(word, '=').first);
  if (recipe_.build_args().contains(name)) {
    arguments_[name] = recipe_.build_args().at(name);
  } else if (name != word) {
    arguments_[name] = Cut(word, '=').second;
  }
}

void Stages::Begin(const Instruction& from) {
  const std::string written = expander_.Word(from.words(0), arguments_);
  if (Find(from.stage()))
    Fail(Code::kInvalidArgument, "two stages are named {}", Quote(from.stage()));
  const Stage* const parent = Find(written);
  Stage& stage =
      written_.emplace_back(parent ? *parent : Stage{.origin = Origin::Parse(written, from)});
  stage.name = from.stage();
  if (!parent && from.words_size() > 1) stage.platform = expander_.Word(from.words(1), arguments_);
  stage.instructions.push_back(&from);
  for (const Instruction* trigger : triggers_[parent]) Add(*trigger);
}

void Stages::Add(const Instruction& instruction) {
  Stage& stage = written_.back();
  if (stage.instructions.size() > 2000) Fail(Code::kInvalidArgument, "the stage is too long");
  stage.instructions.push_back(&instruction);
  for (const Instruction::Flag& flag : instruction.flags()) {
    const std::optional<std::string> from =
        flag.name() == "from" ? flag.value() : OptionOfMount(flag, "from");
    if (from)
      stage.sources[flag.value()] = &SourceNamed(expander_.Word(*from, arguments_), instruction);
  }
}

const Stage* Stages::Find(const std::string& name) const {
  const auto found = std::ranges::find(written_, ToLower(name), &Stage::name);
  return name.empty() || found == written_.end() ? nullptr : &*found;
}

const Stage& Stages::SourceNamed(const std::string& name, const Instruction& reader) {
  const std::optional<size_t> number = ParseNumber<size_t>(name);
  const Stage* const stage = number && *number < written_.size() ? &written_[*number] : Find(name);
  if (stage && stage != &written_.back()) return *stage;
  if (number || (!name.empty() && std::ranges::count(recipe_.instructions(), ToLower(name),
                                                     &Instruction::stage) > 0))
    Fail(Code::kInvalidArgument, "the stage {} must come before the one that reads it",
         Quote(name));
  Instruction from;
  from.set_kind(Instruction::FROM);
  from.set_text("FROM " + name);
  from.set_line(reader.line());
  from.set_upload(reader.upload());
  from.set_no_cache(reader.no_cache());
  return images_.try_emplace(name, Stage{.origin = Origin::Parse(name, from)}).first->second;
}

void Stages::Need(const Stage& stage) {
  if (std::ranges::count(needed_, &stage) > 0) return;
  if (!stage.platform.empty()) At(stage.origin.instruction, [&] { CheckPlatform(stage.platform); });
  for (const Instruction* instruction : stage.instructions) {
    for (const Instruction::Flag& flag : instruction->flags()) {
      if (const auto source = stage.sources.find(flag.value()); source != stage.sources.end())
        Need(*source->second);
    }
  }
  needed_.push_back(&stage);
}

std::vector<std::string> ContextSources(const Stages& stages) {
  std::vector<std::string> sources;
  const auto add = [&](const std::string& word) {
    sources.push_back(word.find('$') == std::string::npos ? Expander().Word(word, {}) : ".");
  };
  for (const Stage* stage : stages.needed()) {
    if (stage->origin.is_local()) sources.push_back(stage->origin.location);
    for (const Instruction* instruction : stage->instructions) {
      for (const Instruction::Flag& flag : instruction->flags()) {
        if (flag.name() == "mount" && !OptionOfMount(flag, "from") &&
            OptionOfMount(flag, "type").value_or("bind") == "bind")
          add(OptionOfMount(flag, "source").value_or("."));
      }
      const Instruction::Kind kind = instruction->kind();
      if ((kind != Instruction::COPY && kind != Instruction::ADD) || FlagOf(*instruction, "from"))
        continue;
      for (int i = 0; i + 1 < instruction->words_size(); ++i) {
        const std::string& word = instruction->words(i);
        if (!word.starts_with("<<") && KindOfSource(word) == Files::Kind::kContext) add(word);
      }
    }
  }
  return sources;
}

}  // namespace bulkhead::recipe
