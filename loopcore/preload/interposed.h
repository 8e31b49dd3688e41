#pragma once

// The libuv functions that the preload library stands in for. A file function is X(name, (parameters), (their names)),
// leaving out the loop and the request, which come first, and the callback, which comes last.

// clang-format off
#define LOOPCORE_FILE_FUNCTIONS(X) \
  X(uv_fs_access, (const char* path, int mode), (path, mode)) \
  X(uv_fs_chmod, (const char* path, int mode), (path, mode)) \
  X(uv_fs_chown, (const char* path, uv_uid_t uid, uv_gid_t gid), (path, uid, gid)) \
  X(uv_fs_close, (uv_file file), (file)) \
  X(uv_fs_closedir, (uv_dir_t* dir), (dir)) \
  X(uv_fs_copyfile, (const char* path, const char* new_path, int flags), (path, new_path, flags)) \
  X(uv_fs_fchmod, (uv_file file, int mode), (file, mode)) \
  X(uv_fs_fchown, (uv_file file, uv_uid_t uid, uv_gid_t gid), (file, uid, gid)) \
  X(uv_fs_fdatasync, (uv_file file), (file)) \
  X(uv_fs_fstat, (uv_file file), (file)) \
  X(uv_fs_fsync, (uv_file file), (file)) \
  X(uv_fs_ftruncate, (uv_file file, int64_t offset), (file, offset)) \
  X(uv_fs_futime, (uv_file file, double atime, double mtime), (file, atime, mtime)) \
  X(uv_fs_lchown, (const char* path, uv_uid_t uid, uv_gid_t gid), (path, uid, gid)) \
  X(uv_fs_link, (const char* path, const char* new_path), (path, new_path)) \
  X(uv_fs_lstat, (const char* path), (path)) \
  X(uv_fs_lutime, (const char* path, double atime, double mtime), (path, atime, mtime)) \
  X(uv_fs_mkdir, (const char* path, int mode), (path, mode)) \
  X(uv_fs_mkdtemp, (const char* tpl), (tpl)) \
  X(uv_fs_mkstemp, (const char* tpl), (tpl)) \
  X(uv_fs_open, (const char* path, int flags, int mode), (path, flags, mode)) \
  X(uv_fs_opendir, (const char* path), (path)) \
  X(uv_fs_read, (uv_file file, const uv_buf_t bufs[], unsigned int nbufs, int64_t offset), (file, bufs, nbufs, offset)) \
  X(uv_fs_readdir, (uv_dir_t* dir), (dir)) \
  X(uv_fs_readlink, (const char* path), (path)) \
  X(uv_fs_realpath, (const char* path), (path)) \
  X(uv_fs_rename, (const char* path, const char* new_path), (path, new_path)) \
  X(uv_fs_rmdir, (const char* path), (path)) \
  X(uv_fs_scandir, (const char* path, int flags), (path, flags)) \
  X(uv_fs_sendfile, (uv_file out_fd, uv_file in_fd, int64_t in_offset, size_t length), (out_fd, in_fd, in_offset, length)) \
  X(uv_fs_stat, (const char* path), (path)) \
  X(uv_fs_statfs, (const char* path), (path)) \
  X(uv_fs_symlink, (const char* path, const char* new_path, int flags), (path, new_path, flags)) \
  X(uv_fs_unlink, (const char* path), (path)) \
  X(uv_fs_utime, (const char* path, double atime, double mtime), (path, atime, mtime)) \
  X(uv_fs_write, (uv_file file, const uv_buf_t bufs[], unsigned int nbufs, int64_t offset), (file, bufs, nbufs, offset))

#define LOOPCORE_OTHER_FUNCTIONS(X) \
  X(uv_run) X(uv_loop_close) X(uv_loop_delete) X(uv_timer_start) X(uv_timer_again) \
  X(uv_queue_work) X(uv_getaddrinfo) X(uv_getnameinfo) X(uv_random)
// clang-format on
