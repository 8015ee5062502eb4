// Preloaded into a program, this makes it unable to list the interfaces, as some sandboxes do.

#include <cerrno>

#include <ifaddrs.h>

extern "C" int getifaddrs(ifaddrs** /*list*/) noexcept {
  errno = EAFNOSUPPORT;
  return -1;
}
