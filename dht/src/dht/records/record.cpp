#include <hivekad/record.hpp>

namespace hivekad {

std::string_view to_string(Verdict verdict) {
  switch (verdict) {
    case Verdict::stored:
      return "stored";
    case Verdict::superseded:
      return "superseded";
    case Verdict::conflict:
      return "conflict";
    case Verdict::expired:
      return "expired";
    case Verdict::invalid:
      return "invalid";
    case Verdict::over_limit:
      return "over_limit";
    case Verdict::failed:
      return "failed";
    case Verdict::unexplained:
      break;
  }
  return "unexplained";
}

}  // namespace hivekad
