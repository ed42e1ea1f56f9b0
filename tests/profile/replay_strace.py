"""Replays the `strace -f -q -y -s 0` log of io-random on a model of the file system.

Prints the final path, direction, offset and size of each read and write below the working directory.
"""
import os
import re
import sys
from types import SimpleNamespace

root = os.getcwd() + "/"
all_files = []
transfers = []
processes = []  # the running process and its ancestors, each with a table of open file descriptions


def join_path(directory_argument, path_argument):
    return os.path.normpath(re.search("<(.*)>", directory_argument)[1] + "/" + path_argument.strip('"'))


def is_moved_with(file, path):
    """A removed file keeps its last name, and moves only with the directories above the removed component."""
    return file.path.startswith(path + "/") and file.path.count("/") - path.count("/") >= file.removed_component_count \
        or file.path == path and not file.removed_component_count


def remove_path(path):
    for file in all_files:
        if is_moved_with(file, path):
            file.removed_component_count = file.path.count("/") - path.count("/") + 1


def rename_path(old_path, new_path, is_exchange):
    if old_path != new_path and not is_exchange:
        remove_path(new_path)
    for file in all_files:
        if is_moved_with(file, old_path):
            file.path = new_path + file.path[len(old_path):]
        elif is_exchange and is_moved_with(file, new_path):
            file.path = old_path + file.path[len(new_path):]


def find_or_create_file(path):
    for file in all_files:
        if file.path == path and not file.removed_component_count:
            return file
    all_files.append(SimpleNamespace(path=path, size=0, removed_component_count=0))
    return all_files[-1]


def transfer_data(description, call, arguments, size):
    is_write = "write" in call
    explicit_offset = int(arguments[3]) if call.startswith("p") else -1
    offset = description.position if explicit_offset < 0 else explicit_offset
    if is_write and (description.appends or "RWF_APPEND" in arguments[-1]):
        offset = description.file.size
    if is_write:
        description.file.size = max(description.file.size, offset + size)
    if explicit_offset < 0:
        description.position = offset + size
    transfers.append((description.file, "write" if is_write else "read", offset, size))


def replay_call(descriptions, call, arguments, result, result_path):
    fd = re.match(r"\d*", arguments[0])[0]
    if call == "openat" and result_path.startswith(root) and "O_RDWR" in arguments[2]:
        descriptions[result] = SimpleNamespace(
            file=find_or_create_file(result_path), position=0, appends="O_APPEND" in arguments[2])
    elif call.startswith("renameat"):
        rename_path(join_path(*arguments[0:2]), join_path(*arguments[2:4]), "EXCHANGE" in arguments[-1])
    elif call == "unlinkat":
        remove_path(join_path(*arguments[0:2]))
    elif fd not in descriptions:
        return
    elif call.startswith("dup"):
        descriptions[result] = descriptions[fd]
    elif call == "close":
        del descriptions[fd]
    elif call == "fcntl" and arguments[1] == "F_SETFL":
        descriptions[fd].appends = "O_APPEND" in arguments[2]
    elif call == "lseek" and arguments[2] == "SEEK_SET":
        descriptions[fd].position = int(result)
    elif re.match("p?(read|write)", call) and int(result):
        transfer_data(descriptions[fd], call, arguments, int(result))


for line in sys.stdin:
    pid, text = line.split(None, 1)
    if text.startswith("+++"):
        processes = [process for process in processes if process.pid != pid]
    match = re.match(r"(\w+)\((.*)\) += (\d+)(?:<(.*)>)?", re.sub(r"\[.*\]", "iov", text))
    if not match:
        continue
    if not processes or processes[-1].pid != pid:
        processes.append(SimpleNamespace(pid=pid, descriptions=dict(processes[-1].descriptions if processes else {})))
    replay_call(processes[-1].descriptions, match[1], match[2].split(", "), match[3], match[4] or "")

for file, direction, offset, size in transfers:
    print(file.path[len(root):], direction, offset, size)
