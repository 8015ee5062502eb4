#pragma once

// All of hivekad, except the optional adapters in <hivekad/asio.hpp> and <hivekad/dlpack.hpp>.

#include <hivekad/endpoint.hpp>
#include <hivekad/models.hpp>
#include <hivekad/node.hpp>
#include <hivekad/schema.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/tensor_message.hpp>
#include <hivekad/validators.hpp>
#include <hivekad/value.hpp>
