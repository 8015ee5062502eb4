hivekad_library(models PUBLIC_HEADERS_ONLY
  content/content.cpp
  content/cuts.cpp
  content/disk.cpp
  content/listing.cpp
  content/manifest.cpp
  content/manifest_format.cpp
  content/source.cpp
  content_shelf.cpp
  fetch.cpp
  fetcher.cpp
  follow.cpp
  keeper.cpp
  offers/announcement.cpp
  offers/choice.cpp
  offers/offer.cpp
  offers/publishing.cpp
  offers/query.cpp
  offers/release.cpp
  offers/signpost.cpp
  output/disk_output.cpp
  output/draft.cpp
  output/filling.cpp
  output/layout.cpp
  output/memory_output.cpp
  output/present_files.cpp
  output/receipt.cpp
  output/sidecar.cpp
  serve.cpp
  sharing/download_links.cpp
  sharing/downloads.cpp
  sharing/feeder.cpp
  sharing/holders.cpp
  sharing/messages.cpp
  sharing/picker.cpp
  sharing/seats.cpp
  sharing/sharing.cpp
  sharing/uploads.cpp
  transfer.cpp)
# Hashes and the model file formats are private to core and tensor, which know nothing of a node.
target_include_directories(hivekad_models PRIVATE ../../core/src ../../tensor/src ../service/src)
target_link_libraries(hivekad_models PUBLIC hivekad::service)
hivekad_use_headers(models Boost::headers)
