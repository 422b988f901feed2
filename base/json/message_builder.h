// Fills a message from the events of a JSON parser, by Protobuf's JSON mapping.
//
// Protobuf's own parser holds several copies of its input, takes what is not JSON, takes a single
// value for a list, and words its errors for programmers. Here each string is moved into place.
#pragma once

#include <set>
#include <vector>

#include "base/messages.h"

namespace bulkhead {

class MessageBuilder {
 public:
  // Numbered as the fields of google.protobuf.Value.
  enum class Kind { kNull = 1, kNumber, kString, kBoolean, kObject, kList };

  MessageBuilder(Message& root, UnknownFields unknown) : root_(root), unknown_(unknown) {}

  void Key(std::string name);
  // `text` is a string's contents, or else the value as it was written.
  void Scalar(Kind kind, std::string text);
  void Enter(Kind kind);
  void Leave() { levels_.pop_back(); }

  // The first thing that did not fit the message. Nothing is stored after it.
  const std::string& problem() const { return problem_; }
  // Whether that was in a member of one of the root's lists, and so in the last that it has.
  bool problem_is_in_list() const { return problem_is_in_list_; }

 private:
  using Field = google::protobuf::FieldDescriptor;

  // Where a value goes. Without a field it is skipped.
  struct Slot {
    Message* message = nullptr;
    const Field* field = nullptr;
    const Field* collection = nullptr;  // The list or map that it is a member of.
  };

  // An object or a list that has begun. Without an owner it is skipped.
  struct Level {
    Message* owner = nullptr;
    const Field* collection = nullptr;  // Unless it is the owner's own object.
    Slot next;
    std::set<std::string_view> keys;
  };

  static Level ObjectOf(Message& message);
  static Level CollectionOf(Message& owner, const Field& field);

  const Field* FindField(const Message& message, const std::string& name);
  Slot SlotFor(Kind kind);
  void Note(std::string problem);

  Message& root_;
  UnknownFields unknown_;
  std::vector<Level> levels_;
  std::string problem_;
  bool problem_is_in_list_ = false;
};

}  // namespace bulkhead
