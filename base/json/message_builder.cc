#include "base/json/message_builder.h"

#include <google/protobuf/stubs/strutil.h>
#include <google/protobuf/util/time_util.h>

#include <cmath>

#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

namespace pb = google::protobuf;
using JsonKind = MessageBuilder::Kind;

bool Holds(const pb::FieldDescriptor& field, pb::Descriptor::WellKnownType type) {
  return field.message_type() && field.message_type()->well_known_type() == type;
}

// What the field takes instead, if it does not take this. `whole` is as opposed to one member.
std::string_view Mismatch(const pb::FieldDescriptor& field, bool whole, JsonKind kind) {
  const auto unless = [](bool fits, std::string_view wanted) { return fits ? "" : wanted; };
  if (whole && field.is_map()) return unless(kind == JsonKind::kObject, "an object");
  if ((whole && field.is_repeated()) || Holds(field, pb::Descriptor::WELLKNOWNTYPE_LISTVALUE))
    return unless(kind == JsonKind::kList, "a list");
  if (field.cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING ||
      Holds(field, pb::Descriptor::WELLKNOWNTYPE_TIMESTAMP))
    return unless(kind == JsonKind::kString, "a string");
  if (field.message_type()) return unless(kind == JsonKind::kObject, "an object");
  if (field.cpp_type() == pb::FieldDescriptor::CPPTYPE_BOOL)
    return unless(kind == JsonKind::kBoolean, "true or false");
  return unless(kind == JsonKind::kNumber || kind == JsonKind::kString,
                field.enum_type() ? "a name" : "a number");
}

Message& NewChild(Message& parent, const pb::FieldDescriptor& field) {
  const pb::Reflection& access = *parent.GetReflection();
  return field.is_repeated() ? *access.AddMessage(&parent, &field)
                             : *access.MutableMessage(&parent, &field);
}

// 1e3 and 1.0 are whole numbers too.
template <std::integral T>
std::optional<T> ParseWhole(std::string_view text) {
  if (const auto exact = ParseNumber<T>(text)) return exact;
  const std::optional<double> real = ParseNumber<double>(text);
  if (!real || std::trunc(*real) != *real || std::abs(*real) >= 0x1p53) return std::nullopt;
  const auto whole = static_cast<int64_t>(*real);
  return std::in_range<T>(whole) ? std::optional(static_cast<T>(whole)) : std::nullopt;
}

std::optional<int> ParseEnum(const pb::EnumDescriptor& type, const std::string& text) {
  const pb::EnumValueDescriptor* const named = type.FindValueByName(text);
  return named ? named->number() : ParseWhole<int>(text);
}

// In either alphabet, with or without padding.
std::optional<std::string> ParseBytes(const std::string& text) {
  std::string bytes;
  if (pb::Base64Unescape(text, &bytes) || pb::WebSafeBase64Unescape(text, &bytes)) return bytes;
  return std::nullopt;
}

// Whether `text` is a value of the field. It is left as it was if not.
bool StoreScalar(Message& message, const pb::FieldDescriptor& field, std::string& text) {
  using Access = pb::Reflection;
  const auto store = [&]<class T>(std::optional<T> value,
                                  void (Access::*set)(Message*, const pb::FieldDescriptor*, T)
                                      const,
                                  decltype(set) add) {
    if (!value) return false;
    std::invoke(field.is_repeated() ? add : set, message.GetReflection(), &message, &field,
                std::move(*value));
    return true;
  };
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return store(ParseWhole<int32_t>(text), &Access::SetInt32, &Access::AddInt32);
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return store(ParseWhole<int64_t>(text), &Access::SetInt64, &Access::AddInt64);
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return store(ParseWhole<uint32_t>(text), &Access::SetUInt32, &Access::AddUInt32);
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return store(ParseWhole<uint64_t>(text), &Access::SetUInt64, &Access::AddUInt64);
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return store(ParseNumber<double>(text), &Access::SetDouble, &Access::AddDouble);
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      return store(ParseNumber<float>(text), &Access::SetFloat, &Access::AddFloat);
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return store(std::optional(text == "true"), &Access::SetBool, &Access::AddBool);
    case pb::FieldDescriptor::CPPTYPE_ENUM:
      return store(ParseEnum(*field.enum_type(), text), &Access::SetEnumValue,
                   &Access::AddEnumValue);
    case pb::FieldDescriptor::CPPTYPE_STRING:
      return store(field.type() == pb::FieldDescriptor::TYPE_BYTES ? ParseBytes(text)
                                                                   : std::optional(std::move(text)),
                   &Access::SetString, &Access::AddString);
    case pb::FieldDescriptor::CPPTYPE_MESSAGE:
      break;
  }
  return pb::util::TimeUtil::FromString(text,
                                        &dynamic_cast<pb::Timestamp&>(NewChild(message, field)));
}

}  // namespace

void MessageBuilder::Key(std::string name) {
  Level& level = levels_.back();
  if (!level.owner || !problem_.empty()) return;
  std::string_view kept;
  if (level.collection) {
    Message& entry = NewChild(*level.owner, *level.collection);
    const Field* const key = entry.GetDescriptor()->map_key();
    entry.GetReflection()->SetString(&entry, key, std::move(name));
    kept = entry.GetReflection()->GetStringReference(entry, key, /*scratch=*/nullptr);
    level.next = {&entry, entry.GetDescriptor()->map_value(), level.collection};
  } else {
    level.next = {level.owner, FindField(*level.owner, name)};
    if (!level.next.field) return;
    kept = level.next.field->json_name();
  }
  if (!level.keys.insert(kept).second) Note(Format("{} appears twice", Quote(kept)));
}

void MessageBuilder::Scalar(Kind kind, std::string text) {
  const Slot slot = SlotFor(kind);
  if (!slot.field || StoreScalar(*slot.message, *slot.field, text)) return;
  if (slot.field->enum_type() && unknown_ == UnknownFields::kKeep) return;
  Note(Format("invalid value {} for {}", Quote(text), Quote(slot.field->json_name())));
}

void MessageBuilder::Enter(Kind kind) {
  if (levels_.empty() && kind == Kind::kObject) return levels_.push_back(ObjectOf(root_));
  const Slot slot = SlotFor(kind);
  if (!slot.field) {
    levels_.emplace_back();
  } else if (slot.field->is_repeated() && !slot.collection) {
    levels_.push_back(CollectionOf(*slot.message, *slot.field));
  } else {
    levels_.push_back(ObjectOf(NewChild(*slot.message, *slot.field)));
  }
}

MessageBuilder::Level MessageBuilder::ObjectOf(Message& message) {
  const pb::Descriptor& type = *message.GetDescriptor();
  const bool is_collection = type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_STRUCT ||
                             type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_LISTVALUE;
  return is_collection ? CollectionOf(message, *type.field(0)) : Level{.owner = &message};
}

MessageBuilder::Level MessageBuilder::CollectionOf(Message& owner, const Field& field) {
  return {.owner = &owner, .collection = &field, .next = {&owner, &field, &field}};
}

const MessageBuilder::Field* MessageBuilder::FindField(const Message& message,
                                                       const std::string& name) {
  const pb::Descriptor& type = *message.GetDescriptor();
  std::vector<std::string_view> known;
  for (int i = 0; i < type.field_count(); ++i) {
    const Field* const field = type.field(i);
    if (field->json_name() == name || field->name() == name) return field;
    known.emplace_back(field->json_name());
  }
  if (unknown_ == UnknownFields::kRefuse)
    Note(Format("unknown field {}; known here: {}", Quote(name), Join(known, ", ")));
  return nullptr;
}

MessageBuilder::Slot MessageBuilder::SlotFor(Kind kind) {
  if (levels_.empty()) Note("expected a JSON object");
  if (!problem_.empty() || !levels_.back().next.field) return {};
  const Slot slot = levels_.back().next;
  const Field& field = *slot.field;
  const bool whole = !slot.collection;
  if (Holds(field, pb::Descriptor::WELLKNOWNTYPE_VALUE) && !(whole && field.is_repeated())) {
    Message& value = NewChild(*slot.message, field);
    const Field* const choice = field.message_type()->FindFieldByNumber(static_cast<int>(kind));
    if (kind != Kind::kNull) return {&value, choice};
    value.GetReflection()->SetEnumValue(&value, choice, 0);
    return {};
  }
  if (whole && kind == Kind::kNull) return {};
  if (const std::string_view wanted = Mismatch(field, whole, kind); !wanted.empty()) {
    Note(Format("{}{} must be {}", whole ? "" : "each of ",
                Quote((whole ? field : *slot.collection).json_name()), wanted));
  } else if (const pb::OneofDescriptor* const choices = field.real_containing_oneof()) {
    const Field* const chosen =
        slot.message->GetReflection()->GetOneofFieldDescriptor(*slot.message, choices);
    if (chosen)
      Note(Format("give {} or {}, but not both", Quote(chosen->json_name()),
                  Quote(field.json_name())));
  }
  return problem_.empty() ? slot : Slot();
}

void MessageBuilder::Note(std::string problem) {
  if (!problem_.empty()) return;
  problem_ = std::move(problem);
  problem_is_in_list_ = levels_.size() > 2 && levels_[1].collection;
}

}  // namespace bulkhead
