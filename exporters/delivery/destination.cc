#include "exporters/delivery/destination.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "wording/wording.h"

namespace loopscope::delivery {
namespace {

std::string percent_decoded(absl::string_view text) {
  const std::string trimmed(absl::StripAsciiWhitespace(text));
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(curl_easy_unescape(nullptr, trimmed.c_str(), 0, &size),
                                                            &curl_free);
  return {decoded.get(), static_cast<std::size_t>(size)};
}

}  // namespace

std::string Variable::lower() const { return absl::AsciiStrToLower(value); }

Variable variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return {name, std::string(absl::StripAsciiWhitespace(value == nullptr ? "" : value))};
}

Pairs pairs_in(const Variable& list) {
  Pairs pairs;
  for (const absl::string_view entry : absl::StrSplit(list.value, ',', absl::SkipWhitespace())) {
    const std::size_t equals = entry.find('=');
    if (equals != absl::string_view::npos)
      pairs.emplace_back(percent_decoded(entry.substr(0, equals)), percent_decoded(entry.substr(equals + 1)));
    if (equals == absl::string_view::npos || pairs.back().first.empty() || !wording::is_utf8(pairs.back().first) ||
        !wording::is_utf8(pairs.back().second)) {
      throw list.wrong(fmt::format("must be key=value pairs joined by commas, and entry {} is not",
                                   pairs.size() + (equals == absl::string_view::npos ? 1 : 0)));
    }
  }
  return pairs;
}

Pairs headers_in(const Variable& list) {
  Pairs headers = pairs_in(list);
  for (auto& [name, value] : headers) {
    absl::AsciiStrToLower(&name);
    const bool is_name =
        std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || std::strchr("-_.", c) != nullptr; });
    if (!is_name || !std::ranges::all_of(value, absl::ascii_isprint))
      throw list.wrong("has a character that no header may have; are there quotes around it?");
  }
  return headers;
}

void Destination::set_url(const Variable& url, const std::string& below, const std::string& examples) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), &curl_url_cleanup);
  const auto part = [&parsed](CURLUPart which, unsigned flags = 0) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, flags);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, &curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.value.c_str(), 0) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https")) {
    throw url.wrong("is not a URL such as " + examples);
  }
  shown_endpoint =
      part(CURLUPART_SCHEME) + "://" + part(CURLUPART_HOST) + ":" + part(CURLUPART_PORT, CURLU_DEFAULT_PORT);
  if (const std::string path = part(CURLUPART_PATH); !below.empty())
    curl_url_set(parsed.get(), CURLUPART_PATH, (path + (path.ends_with('/') ? "" : "/") + below).c_str(), 0);
  endpoint = part(CURLUPART_URL);
}

/// gRPC reads these in lower case alone, and so does libcurl with the first.
void lower_proxy_variables() {
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}) {
    if (const Variable upper = variable(name)) setenv(absl::AsciiStrToLower(name).c_str(), upper.value.c_str(), 0);
  }
}

}  // namespace loopscope::delivery
