#pragma once

// All of hivekad, except the optional adapters in <hivekad/asio.hpp> and <hivekad/dlpack.hpp>.

#include <hivekad/barrier.hpp>
#include <hivekad/endpoint.hpp>
#include <hivekad/events.hpp>
#include <hivekad/job_file.hpp>
#include <hivekad/launch.hpp>
#include <hivekad/models.hpp>
#include <hivekad/node.hpp>
#include <hivekad/registry.hpp>
#include <hivekad/schema.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/tensor_message.hpp>
#include <hivekad/validators.hpp>
#include <hivekad/value.hpp>
