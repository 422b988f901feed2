{{/*
The worker's security context: what bubblewrap needs to build a jail. It must make namespaces and
mounts, which the default seccomp and AppArmor profiles forbid. With CAP_SYS_ADMIN it needs no user
namespace, which Bottlerocket allows to nobody and Ubuntu to nobody else. Without it, it must also
see all of /proc, or the kernel refuses it one of its own, and Kubernetes grants that only to a pod
in a user namespace.
*/}}
{{- define "bulkhead.workerPrivilege" -}}
{{- $worker := .Values.worker -}}
readOnlyRootFilesystem: true
seccompProfile: {{ toJson $worker.seccompProfile }}
appArmorProfile: {{ toJson $worker.appArmorProfile }}
{{- if eq $worker.privilege "unprivileged" }}
{{- if semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "an unprivileged worker needs Kubernetes 1.33; set worker.privilege=capabilities" }}
{{- end }}
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
procMount: Unmasked
{{- else }}
runAsNonRoot: false
runAsUser: 0
runAsGroup: 0
{{- if eq $worker.privilege "privileged" }}
privileged: true
{{- else }}
capabilities:
  drop: [ALL]
  add:
    # To build a jail, with its loopback interface and its devices.
    - SYS_ADMIN
    - SYS_CHROOT
    - NET_ADMIN
    - MKNOD
    # To give a VMM its own user id, and nothing else.
    - SETUID
    - SETGID
    - SETPCAP
    # To reach that user's files and processes afterwards.
    - CHOWN
    - DAC_OVERRIDE
    - FOWNER
    - KILL
    - SYS_PTRACE
    # To be root in a user namespace, where there are any, as the layers of built-in templates are installed.
    - SETFCAP
{{- end }}
{{- end }}
{{- end -}}

{{/* Not empty if workers get /dev/kvm from a device plugin. */}}
{{- define "bulkhead.asksForKvm" -}}
{{- if and .Values.kvm.enabled (ne .Values.worker.privilege "privileged") }}true{{ end -}}
{{- end -}}
