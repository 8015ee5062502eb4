#include <hivekad/errors.hpp>
#include <hivekad/result.hpp>

namespace hivekad {

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
      return "invalid_argument";
    case ErrorCode::not_found:
      return "not_found";
    case ErrorCode::unreachable:
      return "unreachable";
    case ErrorCode::timed_out:
      return "timed_out";
    case ErrorCode::refused:
      return "refused";
    case ErrorCode::unsupported:
      return "unsupported";
    case ErrorCode::malformed:
      return "malformed";
    case ErrorCode::local_failure:
      return "local_failure";
    case ErrorCode::cancelled:
      return "cancelled";
    case ErrorCode::would_deadlock:
      return "would_deadlock";
    case ErrorCode::handler_failed:
      return "handler_failed";
    case ErrorCode::closed:
      return "closed";
  }
  return "unknown";
}

Error Error::within(std::string_view context) const {
  return fail(code, "{}: {}", context, message);
}

}  // namespace hivekad
