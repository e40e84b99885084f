#!/bin/sh
# OpenCV's and Open3D's wheels link to these, and a bare server or container lacks them.
known=$(PATH=$PATH:/sbin ldconfig -p)
for library in libGL.so.1 libEGL.so.1 libglib-2.0.so.0 libusb-1.0.so.0 libgomp.so.1; do
  case $known in *"$library"*) ;; *) missing="$missing $library" ;; esac
done
[ -z "$missing" ] && exit 0

install="apt-get install -y --no-install-recommends libgl1 libegl1 libglib2.0-0 libusb-1.0-0 libgomp1"
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  echo "Installing the system libraries$missing"
  apt-get update -qq && $install
else
  echo "Missing system libraries:$missing. On Debian or Ubuntu: sudo $install" >&2
  exit 1
fi
