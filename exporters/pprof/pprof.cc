#include "exporters/pprof/pprof.h"

#include <google/protobuf/util/time_util.h>

#include <cmath>
#include <map>

#include "pprof/profile.pb.h"
#include "wording/phrases.h"

namespace loopscope::pprof {
namespace {

using google::protobuf::util::TimeUtil;

class Builder {
 public:
  explicit Builder(const v1::BusyProfile& profile) {
    text("");
    for (Profile::ValueType* type : {profile_.add_sample_types(), profile_.mutable_period_type()}) {
      type->set_type(text("wall"));
      type->set_unit(text("nanoseconds"));
    }
    profile_.set_period(1);
    profile_.set_start_unix_nanos(TimeUtil::TimestampToNanoseconds(profile.start_time()));
    profile_.set_duration_nanos(TimeUtil::TimestampToNanoseconds(profile.end_time()) - profile_.start_unix_nanos());
    // This tells a reader to look for no symbols itself.
    Profile::Mapping& mapping = *profile_.add_mappings();
    mapping.set_id(1);
    mapping.set_has_functions(true);
    mapping.set_has_files(true);
    mapping.set_has_lines(true);
  }

  void add(const v1::LabelledStacks& from, bool names_loop) {
    Profile::Sample labelled;
    const auto label = [&](const char* key, const std::string& value) {
      if (value.empty()) return;
      Profile::Sample::Label& added = *labelled.add_labels();
      added.set_key(text(key));
      added.set_text(text(value));
    };
    if (names_loop) {
      label("service_name", from.service_name());
      label("process", std::to_string(from.process()));
      label("loop", from.loop());
    }
    label("method", from.method());
    label("route", from.route());
    label("phase", from.phase());
    label("in_stall", from.in_stall() ? "true" : "");

    v1::Frame no_function;
    no_function.set_function(wording::kNoFunction);
    for (const v1::Stack& stack : from.stacks()) {
      Profile::Sample sample = labelled;
      for (const v1::Frame& frame : stack.frames()) sample.add_locations(location(frame));
      if (stack.frames().empty()) sample.add_locations(location(no_function));
      sample.add_values(std::llround(stack.seconds() * 1e9));
      *profile_.add_samples() = std::move(sample);
    }
  }

  [[nodiscard]] std::string finish() const { return wording::gzip(profile_.SerializeAsString()); }

 private:
  std::int64_t text(const std::string& value) {
    const auto [entry, is_new] = strings_.try_emplace(value, strings_.size());
    if (is_new) profile_.add_strings(value);
    return entry->second;
  }

  std::uint64_t function(const v1::Frame& frame) {
    const auto [entry, is_new] = functions_.try_emplace(wording::function_key(frame), functions_.size() + 1);
    if (!is_new) return entry->second;
    Profile::Function& added = *profile_.add_functions();
    added.set_id(entry->second);
    // Readers merge by name, so those that have none must not all have the same.
    const std::string& file = frame.file().empty() ? frame.module() : frame.file();
    const std::string place = file.substr(file.rfind('/') + 1) + ':' + std::to_string(frame.definition_line());
    added.set_name(text(frame.function().empty() ? "anonymous@" + place : frame.function()));
    added.set_file(text(file));
    added.set_start_line(frame.definition_line());
    return entry->second;
  }

  std::uint64_t location(const v1::Frame& frame) {
    const auto [entry, is_new] = locations_.try_emplace({function(frame), frame.line()}, locations_.size() + 1);
    if (!is_new) return entry->second;
    Profile::Location& added = *profile_.add_locations();
    added.set_id(entry->second);
    added.set_mapping(1);
    Profile::Location::Line& line = *added.add_lines();
    line.set_function(entry->first.first);
    line.set_line(frame.line());
    return entry->second;
  }

  Profile profile_;
  std::map<std::string, std::int64_t> strings_;
  std::map<std::string, std::uint64_t> functions_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint64_t> locations_;
};

}  // namespace

std::string file(const v1::BusyProfile& profile) {
  Builder builder(profile);
  for (const v1::LabelledStacks& stacks : profile.stacks()) builder.add(stacks, true);
  return builder.finish();
}

std::string file_of_one_loop(const v1::BusyProfile& profile, std::span<const v1::LabelledStacks* const> stacks) {
  Builder builder(profile);
  for (const v1::LabelledStacks* each : stacks) builder.add(*each, false);
  return builder.finish();
}

}  // namespace loopscope::pprof
