#!/bin/sh
# The npm package's bin/loopscope. It becomes the agent for this processor, so that signals need no passing on.
case $(uname -sm) in
  'Linux x86_64') architecture=amd64 ;;
  'Linux aarch64') architecture=arm64 ;;
  *)
    echo "loopscope: it runs on Linux for x86-64 and arm64, and this is $(uname -sm)" >&2
    exit 1
    ;;
esac
launcher=$(readlink -f "$0")
exec "${launcher%/bin/*}/$architecture/bin/loopscope" "$@"
