#pragma once

namespace hivekad::tools {

/// Tunes malloc for a short run that may read a value of several megabytes. Call it before any
/// thread starts.
///
/// Such a value is copied a few times between the socket and the output. By default each copy gets
/// new pages, and faulting those in takes longer than the transfer.
void prepare_heap_for_large_values();

}  // namespace hivekad::tools
