#include "agent/store/profile_volume.h"

#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "loopscope/store/minute.pb.h"
#include "wording/phrases.h"

namespace loopscope {
namespace {

using store::Minute;

void write(const Function& function, Minute::Function& stored) {
  stored.set_name(function.name);
  stored.set_file(function.file);
  if (function.definition) stored.set_definition(*function.definition);
  if (function.module) stored.set_module(*function.module);
  stored.set_build_id(function.build_id);
  stored.set_is_in_program(function.is_in_program);
  stored.set_is_dependency(function.origin == Origin::kDependency);
  stored.set_definition_line(function.definition_line);
}

Function function_of(const Minute::Function& stored) {
  return {stored.name(),
          stored.file(),
          stored.has_definition() ? std::optional(stored.definition()) : std::nullopt,
          stored.has_module() ? std::optional(stored.module()) : std::nullopt,
          stored.build_id(),
          stored.is_in_program(),
          stored.is_dependency() ? Origin::kDependency : Origin::kRuntime,
          stored.definition_line()};
}

void write(const BusyLabels& labels, Minute::Labels& stored) {
  stored.set_service_name(labels.service_name);
  stored.set_service_version(labels.service_version);
  stored.set_host(labels.host);
  stored.set_process(labels.slot.process);
  stored.set_loop(labels.slot.loop);
  stored.set_method(labels.route.method);
  stored.set_route(labels.route.pattern);
  if (labels.phase) stored.set_phase(name_of(*labels.phase));
  stored.set_is_in_stall(labels.is_in_stall);
}

BusyLabels labels_of(const Minute::Labels& stored) {
  BusyLabels labels{stored.service_name(),
                    stored.service_version(),
                    stored.host(),
                    {stored.process(), stored.loop()},
                    {stored.method(), stored.route()},
                    std::nullopt,
                    stored.is_in_stall()};
  for (std::size_t phase = 0; phase < kPhases; ++phase) {
    if (stored.phase() == name_of(static_cast<Phase>(phase))) labels.phase = static_cast<Phase>(phase);
  }
  return labels;
}

}  // namespace

template <class Key>
std::uint32_t VolumeWriter::Table<Key>::index_of(const Key& key, const auto& write) {
  const auto [entry, is_new] = indices.try_emplace(key, static_cast<std::uint32_t>(indices.size()));
  if (is_new) {
    unkept.push_back(entry);
    write();
  }
  return entry->second;
}

template <class Key>
void VolumeWriter::Table<Key>::drop_unkept() {
  for (const auto entry : std::exchange(unkept, {})) indices.erase(entry);
}

std::string VolumeWriter::encode(const BusyStacks& minute) {
  std::apply([](auto&... table) { (table.drop_unkept(), ...); }, std::tie(functions_, labels_, frames_, stacks_));
  Minute stored;
  const auto index_of = [&](const Frame& frame) {
    const std::uint32_t function =
        functions_.index_of(frame.function, [&] { write(*frame.function, *stored.add_functions()); });
    const std::uint32_t flags =
        (frame.line_is_definition ? 1U : 0U) | (frame.is_async ? 2U : 0U) | (frame.passes_on ? 4U : 0U);
    return frames_.index_of({function, frame.line, frame.position(), frame.column, flags}, [&] {
      stored.add_frame_functions(function);
      stored.add_frame_lines(frame.line);
      stored.add_frame_columns(frame.column);
      stored.add_frame_offsets(frame.offset);
      stored.add_frame_flags(flags);
    });
  };
  const auto number_of = [&](const Stack& stack) {
    std::uint32_t callers = 0;
    for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
      const std::uint32_t index = index_of(*frame);
      callers = 1 + stacks_.index_of({index, callers}, [&] {
        stored.add_stack_frames(index);
        stored.add_stack_callers(static_cast<std::uint32_t>(stacks_.indices.size()) - callers);
      });
    }
    return callers;
  };

  for (const auto& entry : minute.all()) {
    Minute::Time& time = *stored.add_times();
    time.set_labels(labels_.index_of(entry.first, [&] { write(entry.first, *stored.add_labels()); }));
    std::multimap<std::uint32_t, const WeightedStack*> in_order;
    for (const auto& [stack, seen] : entry.second) in_order.emplace(stack ? number_of(*stack) : 0, &seen);
    std::uint32_t last = 0;
    Nanos unwritten{};  // What is lost in rounding goes to the next.
    for (const auto& [number, seen] : in_order) {
      const auto milliseconds = std::chrono::round<std::chrono::milliseconds>(bounded(unwritten += seen->weight));
      unwritten -= milliseconds;
      time.add_stacks(number - std::exchange(last, number));
      time.add_samples(seen->samples);
      time.add_milliseconds(static_cast<std::uint64_t>(milliseconds.count()));
    }
  }
  return wording::gzip(stored.SerializeAsString());
}

void VolumeWriter::keep() {
  std::apply([](auto&... table) { (table.unkept.clear(), ...); }, std::tie(functions_, labels_, frames_, stacks_));
}

bool VolumeReader::read(std::string_view minute, bool counts) try {
  google::protobuf::io::ArrayInputStream compressed(minute.data(), static_cast<int>(minute.size()));
  google::protobuf::io::GzipInputStream plain(&compressed);
  Minute stored;
  if (!stored.ParseFromZeroCopyStream(&plain) || plain.ZlibErrorCode() < 0) return false;
  const auto at = [](const auto& column, int index) {
    return index < column.size() ? column[index] : throw std::out_of_range("a column is short");
  };

  for (const auto& function : stored.functions()) functions_.push_back(table_.intern(function_of(function)));
  std::ranges::transform(stored.labels(), std::back_inserter(labels_), &labels_of);
  for (int i = 0; i < stored.frame_functions_size(); ++i) {
    const std::uint32_t flags = at(stored.frame_flags(), i);
    frames_.push_back({functions_.at(stored.frame_functions(i)), at(stored.frame_lines(), i),
                       at(stored.frame_offsets(), i), (flags & 1U) != 0, at(stored.frame_columns(), i),
                       (flags & 2U) != 0, (flags & 4U) != 0});
  }
  for (int i = 0; i < stored.stack_frames_size(); ++i) {
    const std::size_t back = at(stored.stack_callers(), i);
    if (back == 0 || back > stacks_.size() + 1 || stored.stack_frames(i) >= frames_.size()) return false;
    stacks_.emplace_back(stored.stack_frames(i), stacks_.size() + 1 - back);
  }
  for (const Minute::Time& time : stored.times()) {
    std::uint32_t number = 0;
    for (int i = 0; counts && i < time.stacks_size(); ++i) {
      if ((number += time.stacks(i)) > stacks_.size() || time.labels() >= labels_.size()) return false;
      times_.push_back({std::uint64_t{time.labels()} << 32U | number, at(time.samples(), i),
                        static_cast<std::uint32_t>(std::min<std::uint64_t>(at(time.milliseconds(), i), INT32_MAX))});
    }
  }
  return true;
} catch (const std::out_of_range&) {
  return false;
}

void VolumeReader::visit(const std::function<bool(const BusyLabels&)>& is_wanted, const Visit& each) {
  std::ranges::sort(times_, {}, &Time::labels_and_stack);
  const auto stack = std::make_shared<Stack>();
  std::vector<std::uint32_t> indices;
  for (auto time = times_.begin(); time != times_.end();) {
    const std::uint64_t key = time->labels_and_stack;
    WeightedStack seen;
    for (; time != times_.end() && time->labels_and_stack == key; ++time) {
      seen.samples += time->samples;
      seen.weight += std::chrono::milliseconds{time->milliseconds};
    }
    const BusyLabels& labels = labels_[key >> 32U];
    if (!is_wanted(labels)) continue;
    indices.clear();
    for (auto number = static_cast<std::uint32_t>(key); number != 0; number = stacks_[number - 1].second)
      indices.push_back(stacks_[number - 1].first);
    // The outer frames stay in place, because moving or assigning the same function again counts no reference.
    stack->erase(stack->begin(), stack->end() - static_cast<std::ptrdiff_t>(std::min(indices.size(), stack->size())));
    stack->insert(stack->begin(), indices.size() - stack->size(), Frame{});
    std::ranges::transform(indices, stack->begin(),
                           [this](std::uint32_t index) -> const Frame& { return frames_[index]; });
    if (!stack->empty()) seen.stack = stack;
    each(labels, seen);
  }
}

}  // namespace loopscope
