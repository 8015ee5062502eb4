#pragma once

// All of hivekad, except the adapters in <hivekad/asio.hpp> and <hivekad/dlpack.hpp>, and the
// helpers for tools: back_off, data_dir, errors, files, hivemind_round, key_files and text.

#include <hivekad/address.hpp>
#include <hivekad/barrier.hpp>
#include <hivekad/control_server.hpp>
#include <hivekad/descriptor_watch.hpp>
#include <hivekad/endpoint.hpp>
#include <hivekad/events.hpp>
#include <hivekad/group.hpp>
#include <hivekad/inspector.hpp>
#include <hivekad/job_file.hpp>
#include <hivekad/launch.hpp>
#include <hivekad/models.hpp>
#include <hivekad/node.hpp>
#include <hivekad/raw_records.hpp>
#include <hivekad/registry.hpp>
#include <hivekad/schema.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/tensor_message.hpp>
#include <hivekad/validators.hpp>
#include <hivekad/value.hpp>
