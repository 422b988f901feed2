"""Runs a rendered container as a kubelet would, with this machine's programs for its image.

It has its command, variables, volumes, user, capabilities, read-only root and view of /proc. It has
no seccomp or AppArmor profile, and no limits.
"""

import re
import shutil

from harness import BINARY, CACHE
from release import volumes_of


class NamedKeys(dict):
    """A Secret in which any key has its own name for a value."""

    def __missing__(self, key):
        return key


class Runtime:
    """For the containers of one pod. `secrets` has each Secret's keys and values."""

    def __init__(self, release, workload, secrets, folder, fields=None):
        self._release = release
        self._workload = workload
        self._secrets = secrets
        self._folder = folder
        self._fields = fields or {}

    def command(self, container, mounts=(), variables=()):
        """`mounts` are more pairs of a file here and its path inside, and `variables` more too."""
        variables = self._variables(container, dict(variables))
        argv = [
            _expand(word, variables) for word in container["command"] + container.get("args", [])
        ]
        words = ["bwrap", "--die-with-parent", "--clearenv", *_image(argv[0])]
        words += self._privileges(container)
        for name, value in variables.items():
            words += ["--setenv", name, value]
        for mount in container.get("volumeMounts", []):
            how = "--ro-bind" if mount.get("readOnly") else "--bind"
            words += [how, self._volume(mount["name"]), mount["mountPath"]]
        for outside, inside in mounts:
            words += ["--bind", outside, inside]
        if container["securityContext"].get("readOnlyRootFilesystem"):
            words += ["--remount-ro", "/"]
        return [*map(str, words), "--chdir", container.get("workingDir", "/"), *argv]

    def _variables(self, container, variables):
        variables["PATH"] = "/opt/bin:/usr/bin:/usr/sbin"
        for variable in container.get("env", []):
            source = variable.get("valueFrom", {})
            if key := source.get("secretKeyRef"):
                value = self._secrets[key["name"]][key["key"]]
            elif field := source.get("fieldRef"):
                value = self._fields[field["fieldPath"]]
            else:
                value = _expand(variable["value"], variables)
            variables[variable["name"]] = value
        return variables

    def _privileges(self, container):
        context = self._workload["spec"]["template"]["spec"]["securityContext"]
        context = context | container["securityContext"]
        words = ["--cap-drop", "ALL", "--bind", "/proc", "/proc"]
        if context.get("procMount") != "Unmasked":
            words += ["--ro-bind", "/proc/sys", "/proc/sys"]
        if user := context["runAsUser"]:
            words += ["--unshare-user", "--uid", user, "--gid", context["runAsGroup"]]
        for capability in context["capabilities"].get("add", []):
            words += ["--cap-add", f"CAP_{capability}"]
        return words

    def _volume(self, name):
        path = self._folder / name
        volume = volumes_of(self._workload).get(name, {})  # Or else it is a claim.
        if "hostPath" in volume:
            path.touch()
            return path
        files = {}
        if source := volume.get("configMap"):
            files = self._release.get("ConfigMap", source["name"])["data"]
        elif source := volume.get("secret"):
            files = self._secrets[source["secretName"]]
            if "items" in source:
                files = {item["path"]: files[item["key"]] for item in source["items"]}
        path.mkdir(exist_ok=True)
        for file, text in files.items():
            (path / file).write_text(text)
        return path


def _image(program):
    words = ["--dev", "/dev", "--ro-bind", "/usr", "/usr"]
    for folder in ("bin", "lib", "lib64", "sbin"):
        words += ["--symlink", f"usr/{folder}", f"/{folder}"]
    for folder in ("/etc/ssl", "/etc/mke2fs.conf"):
        words += ["--ro-bind", folder, folder]
    if program != "bulkhead":
        words += ["--ro-bind", shutil.which(program), f"/opt/bin/{program}"]
    for path in (BINARY, BINARY.parent / "runsc"):
        words += ["--ro-bind", path, f"/opt/bin/{path.name}"]
    return [*words, "--ro-bind", CACHE / "images", "/opt/lib/bulkhead/images"]


def _expand(text, variables):
    return re.sub(r"\$\((\w+)\)", lambda name: variables.get(name[1], name[0]), text)
