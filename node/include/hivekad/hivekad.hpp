#pragma once

// All of hivekad, except the optional adapters in <hivekad/asio.hpp>.

#include <hivekad/endpoint.hpp>
#include <hivekad/node.hpp>
#include <hivekad/schema.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/validators.hpp>
#include <hivekad/value.hpp>
