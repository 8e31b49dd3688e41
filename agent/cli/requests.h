#pragma once

#include <google/protobuf/util/time_util.h>

#include "agent/cli/commands.h"
#include "loopscope/v1/service.pb.h"
#include "wording/wording.h"

namespace loopscope {

/// A request for the chosen loops.
template <class Request = v1::ListLoopsRequest>
Request request_for(const LoopChoice& choice) {
  Request request;
  request.set_service_name(wording::valid_utf8(choice.service_name));
  request.set_loop(wording::valid_utf8(choice.loop));
  return request;
}

inline v1::StreamSpansRequest request_for(const LoopChoice& choice, Nanos min_duration) {
  auto request = request_for<v1::StreamSpansRequest>(choice);
  *request.mutable_min_duration() = google::protobuf::util::TimeUtil::NanosecondsToDuration(min_duration.count());
  return request;
}

}  // namespace loopscope
