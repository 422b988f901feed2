// The stages of a recipe, and which of them each one reads from.
//
// A stage that is FROM another simply begins with that one's instructions. The cache of steps sees
// to it that they run once.
#pragma once

#include <deque>

#include "templates/recipe/origin.h"
#include "templates/recipe/words.h"

namespace bulkhead::recipe {

// An image or a template that `--from` names is a stage too, with no instructions.
struct Stage {
  std::string name;
  Origin origin;
  std::string platform;  // Empty unless FROM gives one.
  std::vector<const Instruction*> instructions;
  std::map<std::string, const Stage*>
      sources;  // By the value of the --from or --mount, as written.
};

// It refers to the recipe, which must outlast it.
class Stages {
 public:
  // Throws kInvalidArgument, naming the line.
  explicit Stages(const Recipe& recipe);
  Stages(const Stages&) = delete;

  const Recipe& recipe() const { return recipe_; }
  // Those that are declared before the first FROM.
  const Variables& arguments() const { return arguments_; }
  const Stage& target() const { return *needed_.back(); }
  // Each comes after those that it reads from.
  const std::vector<const Stage*>& needed() const { return needed_; }

 private:
  void Declare(const std::string& word);
  void Begin(const Instruction& from);
  void Add(const Instruction& instruction);
  const Stage* Find(const std::string& name) const;
  const Stage& SourceNamed(const std::string& name, const Instruction& reader);
  void Need(const Stage& stage);

  const Recipe& recipe_;
  Expander expander_;
  Variables arguments_;
  std::deque<Stage> written_;
  std::map<std::string, Stage> images_;
  std::map<const Stage*, std::vector<const Instruction*>> triggers_;
  std::vector<const Stage*> needed_;
};

// What the stages read from the build's folder. That is all of it where a variable decides.
std::vector<std::string> ContextSources(const Stages& stages);

}  // namespace bulkhead::recipe
