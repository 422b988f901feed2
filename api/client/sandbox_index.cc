#include "api/client/sandbox_index.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/messages.h"
#include "snapshots/catalog.h"

namespace bulkhead {
namespace {

constexpr size_t kLargestPage = 3_MiB;

size_t TemplateHash(const std::string& name) { return std::hash<std::string>()(name); }

size_t VolumeHash(const std::string& name) { return ~std::hash<std::string>()(name); }

size_t SourceHash(const std::string& id) { return std::hash<std::string>()("\1" + id); }

size_t MetadataHash(const std::string& name, const std::string& value) {
  return std::hash<std::string>()(name + '\0' + value);
}

bool IsMatch(const Sandbox& sandbox, const SandboxQuery& query) {
  const auto has = [&](const auto& wanted) {
    return sandbox.metadata().contains(wanted.first) &&
           sandbox.metadata().at(wanted.first) == wanted.second;
  };
  const std::string& name = query.of_template;
  return sandbox.state() != Sandbox::DELETED &&
         sandbox.state() == query.state.value_or(sandbox.state()) &&
         (name.empty() || name == sandbox.template_() || name == TemplateIdOf(sandbox)) &&
         (query.with_volume.empty() ||
          std::ranges::count(sandbox.volumes(), query.with_volume, &VolumeMount::name) > 0) &&
         (query.copied_from.empty() ||
          query.copied_from == OwnerOfSnapshot(sandbox.source_snapshot_id())) &&
         std::ranges::all_of(query.metadata, has);
}

}  // namespace

std::string TokenByAge(WallTime created_at, const std::string& id) {
  return Format("{:020}-{}", created_at.time_since_epoch() / 1ns, id);
}

std::string TemplateIdOf(const Sandbox& sandbox) {
  const auto asked = sandbox.env().find(kTemplateVariable);
  return asked == sandbox.env().end() ? sandbox.template_() : asked->second;
}

bool SandboxIndex::Entry::Matches(const SandboxQuery& query,
                                  const std::vector<size_t>& wanted_marks) const {
  return state == query.state.value_or(state) && created_at >= query.created_since &&
         std::ranges::all_of(wanted_marks,
                             [&](size_t mark) { return std::ranges::count(marks, mark) > 0; });
}

Task<SandboxList> SandboxIndex::List(const SandboxQuery& query) {
  co_await CatchUp();
  SandboxList list;
  size_t bytes = 0;
  std::string last;
  for (std::string after = query.after;;) {
    const auto candidates = Candidates(query, after, 64);
    if (candidates.empty()) co_return list;
    for (const auto& [token, entry] : candidates) {
      const auto record = co_await records_.Get(entry->id);
      // It may have been deleted and erased between two looks.
      if (!record && by_id_.contains(entry->id) && by_id_.at(entry->id) == entry) Forget(entry->id);
      if (!record || !IsMatch(record->value.sandbox(), query)) continue;
      if (std::cmp_equal(list.sandboxes_size(), query.limit) || bytes > kLargestPage) {
        list.set_next_page_token(last);
        co_return list;
      }
      bytes += (*list.add_sandboxes() = record->value.sandbox()).SpaceUsedLong();
      last = token;
    }
    after = candidates.back().first;
  }
}

Task<> SandboxIndex::CatchUp() {
  const auto turn = co_await catching_up_.Acquire();
  while (const auto record = co_await records_.Next(revision_)) {
    Note(*record);
    revision_ = record->revision;
  }
}

void SandboxIndex::Note(const StoredSandbox& record) {
  const Sandbox& sandbox = record->sandbox();
  Forget(sandbox.id());
  if (sandbox.state() == Sandbox::DELETED) return;
  Entry entry{sandbox.id(),
              sandbox.state(),
              FromTimestamp(sandbox.created_at()),
              {TemplateHash(sandbox.template_()), TemplateHash(TemplateIdOf(sandbox)),
               SourceHash(OwnerOfSnapshot(sandbox.source_snapshot_id()))}};
  for (const auto& [name, value] : sandbox.metadata())
    entry.marks.push_back(MetadataHash(name, value));
  for (const VolumeMount& mount : record->sandbox().volumes())
    entry.marks.push_back(VolumeHash(mount.name()));
  const auto shared = by_id_[sandbox.id()] = std::make_shared<const Entry>(std::move(entry));
  by_age_[TokenByAge(shared->created_at, shared->id)] = shared;
}

void SandboxIndex::Forget(const std::string& id) {
  if (const auto gone = by_id_.extract(id))
    by_age_.erase(TokenByAge(gone.mapped()->created_at, gone.key()));
}

std::vector<SandboxIndex::Entries::value_type> SandboxIndex::Candidates(const SandboxQuery& query,
                                                                        const std::string& after,
                                                                        size_t count) const {
  std::vector<size_t> marks;
  if (!query.of_template.empty()) marks.push_back(TemplateHash(query.of_template));
  if (!query.with_volume.empty()) marks.push_back(VolumeHash(query.with_volume));
  if (!query.copied_from.empty()) marks.push_back(SourceHash(query.copied_from));
  for (const auto& [name, value] : query.metadata) marks.push_back(MetadataHash(name, value));
  const auto take = [&](auto next, auto end) {
    std::vector<Entries::value_type> found;
    for (; next != end && found.size() < count; ++next) {
      if (next->second->Matches(query, marks)) found.push_back(*next);
    }
    return found;
  };
  const Entries& all = query.order == SandboxQuery::Order::kById ? by_id_ : by_age_;
  if (query.order != SandboxQuery::Order::kNewestFirst)
    return take(all.upper_bound(after), all.end());
  return take(std::reverse_iterator(after.empty() ? all.end() : all.lower_bound(after)),
              all.rend());
}

}  // namespace bulkhead
