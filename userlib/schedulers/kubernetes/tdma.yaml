# SPDX-License-Identifier: MIT
# The DRA driver for tdma; see Documentation/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: tdma-system
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: tdma-agent, namespace: tdma-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tdma-agent}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tdma-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tdma-agent}
subjects:
- {kind: ServiceAccount, name: tdma-agent, namespace: tdma-system}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: tdma}
spec:
  selectors:
  - cel: {expression: 'device.driver == "tdma"'}
---
# The scheduler would take a missing or negative amount as 0 and 512m as one byte, and its rounding
# overflows near 8Ei. So these are refused when the claim or its template is created.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: tdma-amount}
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [resource.k8s.io]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [resourceclaims, resourceclaimtemplates]
  variables:
  - name: spec
    expression: 'object.kind == "ResourceClaim" ? dyn(object).spec : dyn(object).spec.spec'
  - name: choices
    expression: >-
      variables.spec.?devices.?requests.orValue([]).map(request,
        has(request.exactly) ? dyn([request.exactly]) : request.?firstAvailable.orValue([]))
  validations:
  # Without that gate, the API server drops the amount before this sees it.
  - message: >-
      a request for tdma needs capacity.requests.memory, from 1Ki to 1Pi, as in 64Mi;
      and the cluster needs the feature gate DRAConsumableCapacity
    expression: >-
      variables.choices.all(choices, choices.all(choice, choice.deviceClassName != "tdma" ||
        [quantity(string(choice.?capacity.?requests.?memory.orValue("0")))].all(amount,
          amount.compareTo(quantity("1Ki")) >= 0 && amount.compareTo(quantity("1Pi")) <= 0)))
  # Two shares in one request crash the scheduler of Kubernetes 1.34.3.
  - message: a request for tdma is for one share; leave out count and allocationMode
    expression: >-
      variables.choices.all(choices, choices.all(choice, choice.deviceClassName != "tdma" ||
        choice.?count.orValue(1) == 1 && choice.?allocationMode.orValue("") != "All"))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: tdma-amount}
spec: {policyName: tdma-amount, validationActions: [Deny]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: tdma-agent, namespace: tdma-system}
spec:
  selector:
    matchLabels: {app: tdma-agent}
  template:
    metadata:
      labels: {app: tdma-agent}
    spec:
      serviceAccountName: tdma-agent
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - operator: Exists
      containers:
      - name: agent
        image: localhost/tdma-agent:1
        # Quotas and mounts need CAP_SYS_ADMIN, and Bidirectional needs this.
        securityContext: {privileged: true, readOnlyRootFilesystem: true}
        resources:
          requests: {cpu: 100m, memory: 64Mi}
        env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        volumeMounts:
        - {name: plugins, mountPath: /host/plugins}
        - {name: cgroups, mountPath: /host/cgroups, readOnly: true}
        - {name: cdi, mountPath: /host/cdi}
        # The container runtime is told of paths in here, so it has the same path on both sides.
        - {name: state, mountPath: /run/tdma-kubernetes, mountPropagation: Bidirectional}
      volumes:
      # Change these two if the kubelet has another --root-dir, or a cgroupRoot.
      - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
      - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
      - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
      - {name: state, hostPath: {path: /run/tdma-kubernetes, type: DirectoryOrCreate}}
