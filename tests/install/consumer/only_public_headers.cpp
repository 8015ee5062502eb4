#if __has_include("core/errors.hpp") || __has_include("node/setup.hpp")
#error "hivekad's own headers are on a user's include path"
#endif
