---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: componentdefinitions.db.reconciletrace.example
spec:
  group: db.reconciletrace.example
  names:
    kind: ComponentDefinition
    listKind: ComponentDefinitionList
    plural: componentdefinitions
    singular: componentdefinition
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ComponentDefinition is what a database's vendor says about it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ComponentDefinitionSpec describes a kind of database.
            properties:
              parameters:
                items:
                  description: Parameter is a setting that an OpsRequest may change.
                  properties:
                    config:
                      description: Config names the config that holds the parameter.
                      type: string
                    default:
                      type: string
                    name:
                      pattern: ^[A-Za-z][-_.A-Za-z0-9]{0,62}$
                      type: string
                    static:
                      description: Static is true where the database reads the parameter
                        only when it starts.
                      type: boolean
                  required:
                  - config
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - config
                - name
                x-kubernetes-list-type: map
              podUpdatePolicy:
                description: |-
                  PodUpdatePolicy governs every change but images. StrictInPlace refuses a change that needs a new
                  Pod, PreferInPlace (the default) recreates only where it must, and ReCreate always does.
                  The definition's ReCreate wins over the user's policy; otherwise the user's wins.
                enum:
                - StrictInPlace
                - PreferInPlace
                - ReCreate
                type: string
              podUpgradePolicy:
                description: |-
                  PodUpgradePolicy governs image changes, with the values of podUpdatePolicy.
                  The definition's ReCreate wins over the user's policy; otherwise the user's wins.
                  A change to the operator's own running tools, and nothing else, is always made in place.
                enum:
                - StrictInPlace
                - PreferInPlace
                - ReCreate
                type: string
              roles:
                description: Roles go from lowest to highest, which is the order of
                  updates. The last is the leader.
                items:
                  description: Role is a part that a member can play.
                  properties:
                    name:
                      type: string
                    voter:
                      description: Voter is true where the role counts towards a quorum.
                      type: boolean
                  required:
                  - name
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
